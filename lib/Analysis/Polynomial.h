// Integer polynomials whose variables are scalar values.

#ifndef BLOCKDSL_ANALYSIS_POLYNOMIAL_H
#define BLOCKDSL_ANALYSIS_POLYNOMIAL_H

#include "dialect/Block.h"

namespace mlir::block {

/// Evaluates in 64 bits, with each variable sign-extended.
class Polynomial {
public:
  struct Term {
    int64_t coefficient;
    SmallVector<Value, 2> factors;
  };

  Polynomial(int64_t constant = 0);
  /// The scalar as one variable, unless it is a constant.
  static Polynomial of(Value scalar);
  /// The scalar in terms of the kernel's arguments, if it is only sums and products of those.
  static std::optional<Polynomial> ofArguments(Value scalar, int depth = 12);
  /// An offset or a limit, whose sums and products the language lets us take as exact.
  static Polynomial ofOffset(Value scalar, function_ref<bool(Value)> isVariable);

  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator*(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const { return *this + other * -1; }
  /// Nothing unless the divisor divides each coefficient.
  std::optional<Polynomial> dividedBy(int64_t divisor) const;

  /// Whether it is worth computing with. Repeated products would grow without bound.
  bool isSmall() const;
  std::optional<int64_t> constant() const;
  ArrayRef<Term> terms() const { return sum; }

private:
  void add(Term term);

  SmallVector<Term, 2> sum;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_POLYNOMIAL_H
