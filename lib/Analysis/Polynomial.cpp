#include "lib/Analysis/Polynomial.h"

#include "lib/Analysis/Ranges.h"

namespace mlir::block {

/// An offset has a term for each axis and each loop, and a term a few factors.
static constexpr size_t kMostTerms = 32, kHighestDegree = 8;

Polynomial::Polynomial(int64_t constant) { add({constant, {}}); }

Polynomial Polynomial::of(Value scalar) {
  if (auto constant = constantOf(scalar))
    return *constant;
  Polynomial variable;
  variable.add({1, {scalar}});
  return variable;
}

std::optional<Polynomial> Polynomial::ofArguments(Value scalar, int depth) {
  Operation *op = scalar.getDefiningOp();
  if (scalar.getType().isInteger(1) || depth == 0)
    return std::nullopt;
  if (constantOf(scalar) || (!op && isa<func::FuncOp>(scalar.getParentBlock()->getParentOp())))
    return of(scalar);
  if (isa_and_nonnull<arith::ExtSIOp, MultipleOfOp>(op))
    return ofArguments(op->getOperand(0), depth - 1);
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;
  auto a = ofArguments(op->getOperand(0), depth - 1), b = ofArguments(op->getOperand(1), depth - 1);
  if (!a || !b || !a->isSmall() || !b->isSmall() || a->sum.size() * b->sum.size() > kMostTerms)
    return std::nullopt;
  return isa<arith::AddIOp>(op) ? *a + *b : isa<arith::SubIOp>(op) ? *a - *b : *a * *b;
}

void Polynomial::add(Term term) {
  auto *like = llvm::find_if(sum, [&](const Term &other) {
    return std::is_permutation(other.factors.begin(), other.factors.end(), term.factors.begin(),
                               term.factors.end());
  });
  if (like == sum.end())
    sum.push_back(std::move(term));
  else
    like->coefficient = uint64_t(like->coefficient) + term.coefficient;
  llvm::erase_if(sum, [](const Term &one) { return one.coefficient == 0; });
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial result = *this;
  for (const Term &term : other.sum)
    result.add(term);
  return result;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial result;
  for (const Term &a : sum)
    for (const Term &b : other.sum) {
      Term product{int64_t(uint64_t(a.coefficient) * b.coefficient), a.factors};
      llvm::append_range(product.factors, b.factors);
      result.add(product);
    }
  return result;
}

std::optional<Polynomial> Polynomial::dividedBy(int64_t divisor) const {
  Polynomial quotient = *this;
  for (Term &term : quotient.sum) {
    if (term.coefficient % divisor != 0)
      return std::nullopt;
    term.coefficient /= divisor;
  }
  return quotient;
}

bool Polynomial::isSmall() const {
  return sum.size() <= kMostTerms &&
         llvm::all_of(sum, [](const Term &term) { return term.factors.size() <= kHighestDegree; });
}

std::optional<int64_t> Polynomial::constant() const {
  if (sum.empty())
    return 0;
  if (sum.size() == 1 && sum[0].factors.empty())
    return sum[0].coefficient;
  return std::nullopt;
}

} // namespace mlir::block
