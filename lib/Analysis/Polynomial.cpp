#include "lib/Analysis/Polynomial.h"

#include "lib/Analysis/ControlFlow.h"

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

/// Whether the fast version that holds `op` runs only if `value` is not negative.
static bool isTestedNonnegative(Value value, Operation *op) {
  auto branch = op->getParentOfType<scf::IfOp>();
  if (!branch || !isVersioned(branch) || isSeldomRun(op))
    return false;
  SetVector<Value> tests;
  tests.insert(branch.getCondition().getDefiningOp()->getOperand(0));
  for (size_t i = 0; i < tests.size(); ++i) {
    if (auto both = tests[i].getDefiningOp<arith::AndIOp>())
      tests.insert_range(both.getOperands());
    auto test = tests[i].getDefiningOp<arith::CmpIOp>();
    if (test && test.getPredicate() == arith::CmpIPredicate::sgt && test.getLhs() == value &&
        constantOf(test.getRhs()) == -1)
      return true;
  }
  return false;
}

static Polynomial expandOffset(Value scalar, function_ref<bool(Value)> isVariable, int &budget) {
  Operation *op = scalar.getDefiningOp();
  if (!op || isVariable(scalar) || --budget < 0)
    return Polynomial::of(scalar);
  auto operand = [&](int number) {
    return expandOffset(op->getOperand(number), isVariable, budget);
  };
  auto constant = op->getNumOperands() == 2 ? constantOf(op->getOperand(1)) : std::nullopt;
  auto isSafelyUsed = [&](Operation *user) { return isTestedNonnegative(op->getOperand(0), user); };
  bool keepsValue =
      (isa<arith::ExtSIOp, MultipleOfOp>(op) &&
       op->getOperand(0).getType().getIntOrFloatBitWidth() >= 32) ||
      (isa<arith::TruncIOp>(op) && scalar.getType().isInteger(32)) ||
      (isa<arith::MaxSIOp>(op) && constant == 0 && llvm::all_of(op->getUsers(), isSafelyUsed));
  Polynomial result = Polynomial::of(scalar);
  if (keepsValue)
    result = operand(0);
  else if (isa<arith::AddIOp, arith::SubIOp>(op))
    result = operand(0) + operand(1) * (isa<arith::AddIOp>(op) ? 1 : -1);
  else if (isa<arith::MulIOp>(op))
    result = operand(0) * operand(1);
  else if (isa<arith::DivSIOp>(op) && constant > 0)
    result = operand(0).dividedBy(*constant).value_or(result);
  return result.isSmall() ? result : Polynomial::of(scalar);
}

Polynomial Polynomial::ofOffset(Value scalar, function_ref<bool(Value)> isVariable) {
  int budget = 128;
  return expandOffset(scalar, isVariable, budget);
}

} // namespace mlir::block
