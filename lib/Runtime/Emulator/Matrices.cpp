// ldmatrix, stmatrix, mma.sync and wgmma.

#include "lib/Runtime/Emulator/Instructions.h"
#include "lib/Runtime/Emulator/Machine.h"
#include "llvm/ADT/bit.h"
#include <cmath>
#include <cstring>

namespace blockdsl::emulator {
namespace {

/// Calls `visit` with each half word of each lane, and its place in shared memory. Slots: matrices,
/// whether they are transposed, the address of this lane's row, then the words to store.
template <typename Visit>
void forEachHalf(Slots *lanes, Visit visit) {
  for (uint64_t matrix = 0; matrix < lanes[0][0]; ++matrix)
    for (int row = 0; row < 8; ++row) {
      uint8_t *memory = sharedAt(lanes[8 * matrix + row][2], 16);
      for (int column = 0; column < 8; ++column) {
        int index = lanes[0][1] ? 8 * column + row : 8 * row + column;
        visit(reinterpret_cast<uint8_t *>(&lanes[index / 2][3 + matrix]) + index % 2 * 2,
              memory + 2 * column);
      }
    }
}

/// Each row counts as an access by the lane that gives its address.
void useRow(Use use, Slots s) {
  if (uint64_t(self().lane()) < 8 * s[0])
    useShared(use, self().view.now(), s[2], 16);
}

void loadMatrices(Slots s) {
  useRow(Use::Load, s);
  together(s, [](Slots *lanes) {
    forEachHalf(lanes, [](uint8_t *half, uint8_t *memory) { std::memcpy(half, memory, 2); });
  });
  std::memmove(s, s + 3, 4 * sizeof *s);
}

void storeMatrices(Slots s) {
  useRow(Use::Store, s);
  together(s, [](Slots *lanes) {
    forEachHalf(lanes, [](uint8_t *half, uint8_t *memory) { std::memcpy(memory, half, 2); });
  });
}

int bytesOf(Element type) { return type == Element::TF32 ? 4 : type <= Element::BF16 ? 2 : 1; }

double decodeFloat(uint32_t bits, int exponentBits, int fractionBits, bool hasInfinity) {
  int fraction = bits & ((1 << fractionBits) - 1), top = (1 << exponentBits) - 1;
  int exponent = bits >> fractionBits & top;
  double magnitude = std::ldexp(fraction + (exponent ? 1 << fractionBits : 0),
                                std::max(exponent, 1) - top / 2 - fractionBits);
  if (exponent == top && (hasInfinity || fraction == (1 << fractionBits) - 1))
    magnitude = fraction ? NAN : INFINITY;
  return bits >> (exponentBits + fractionBits) & 1 ? -magnitude : magnitude;
}

double decode(Element type, const void *memory) {
  uint32_t bits = 0;
  std::memcpy(&bits, memory, bytesOf(type));
  switch (type) {
  case Element::F16:
    return decodeFloat(bits, 5, 10, true);
  case Element::BF16:
    return llvm::bit_cast<float>(bits << 16);
  case Element::TF32:
    return llvm::bit_cast<float>(bits & ~0x1fffu);
  case Element::S8:
    return int8_t(bits);
  case Element::E4M3:
    return decodeFloat(bits, 4, 3, false);
  case Element::E5M2:
    return decodeFloat(bits, 5, 2, true);
  }
  return NAN;
}

/// Rows of A, or columns of B, each 32 bytes of elements along K.
using Operand = std::vector<std::array<double, 32>>;

/// Lane `4 * (line % 8) + i` holds word `i` of each 16-byte half of a line.
Operand fromRegisters(Slots *lanes, int firstSlot, int lines, Element type) {
  Operand operand(lines);
  for (int line = 0; line < lines; ++line)
    for (int byte = 0; byte < 32; byte += bytesOf(type)) {
      uint64_t *word =
          &lanes[line % 8 * 4 + byte % 16 / 4][firstSlot + byte / 16 * (lines / 8) + line / 8];
      operand[line][byte / bytesOf(type)] =
          decode(type, reinterpret_cast<uint8_t *>(word) + byte % 4);
    }
  return operand;
}

Operand fromDescriptor(uint64_t descriptor, int first, int lines, Element type, bool transposed) {
  uint64_t start = (descriptor & 0x3fff) << 4, leading = (descriptor >> 16 & 0x3fff) << 4;
  uint64_t stride = (descriptor >> 32 & 0x3fff) << 4, rowBytes = 256 >> (descriptor >> 62);
  if (descriptor >> 62 == 0 || (transposed && bytesOf(type) != 2))
    fail("a matrix descriptor without a swizzle, or a transposed operand that is not 16-bit");
  uint64_t rank = uint64_t(self().block - machine().blocks.data()) << kRankShift;
  Operand operand(lines);
  for (int line = 0; line < lines; ++line)
    for (int k = 0; k < 32 / bytesOf(type); ++k) {
      uint64_t row = transposed ? k : first + line,
               byte = (transposed ? first + line : k) * bytesOf(type);
      uint64_t address = start + byte / rowBytes * leading + row / 8 * stride + row % 8 * rowBytes +
                         byte % rowBytes;
      address = rank + swizzled(address, rowBytes);
      if (address % 16 == 0)
        useShared(Use::Wgmma, self().stamp(Products, self().warp().products.added + 1), address,
                  16);
      operand[line][k] = decode(type, sharedAt(address, bytesOf(type)));
    }
  return operand;
}

/// Adds a times b to the accumulators that start at `firstSlot`, and leaves them at slot 0.
void multiply(Slots *lanes, int firstSlot, const Operand &a, const Operand &b, Element type,
              bool accumulates) {
  for (int lane = 0; lane < kLanes; ++lane)
    for (size_t i = 0; i < b.size() / 2; ++i) {
      const auto &row = a[lane / 4 + i / 2 % 2 * 8], &column = b[i / 4 * 8 + lane % 4 * 2 + i % 2];
      double sum = 0;
      for (int k = 0; k < 32 / bytesOf(type); ++k)
        sum += row[k] * column[k];
      uint32_t old = accumulates ? lanes[lane][firstSlot + i] : 0;
      lanes[lane][i] = type == Element::S8
                           ? old + int32_t(sum)
                           : llvm::bit_cast<uint32_t>(float(llvm::bit_cast<float>(old) + sum));
    }
}

/// Slots: the type, four words of A, two of B, four accumulators.
void multiplyInWarp(Slots s) {
  together(s, [](Slots *lanes) {
    auto type = Element(lanes[0][0]);
    multiply(lanes, 7, fromRegisters(lanes, 1, 16, type), fromRegisters(lanes, 5, 8, type), type,
             true);
  });
}

/// Slots: the counts of accumulators and of A's operands, the two types, whether each is
/// transposed, the accumulators, A, B, whether to accumulate.
void multiplyInWarpgroup(Slots s) {
  together(s, [](Slots *lanes) {
    Slots s = lanes[0];
    int lhs = 6 + s[0], rhs = lhs + s[1], top = self().number / kLanes % 4 * 16;
    Operand a = s[1] == 1 ? fromDescriptor(s[lhs], top, 16, Element(s[2]), s[4])
                          : fromRegisters(lanes, lhs, 16, Element(s[2]));
    multiply(lanes, 6, a, fromDescriptor(s[rhs], 0, 2 * s[0], Element(s[3]), s[5]), Element(s[3]),
             s[rhs + 1]);
    self().warp().products.add([] {});
  });
}

} // namespace

void addMatrixInstructions(Instructions &table) {
  table["nvvm.ldmatrix"] = loadMatrices;
  table["nvvm.stmatrix"] = storeMatrices;
  table["nvvm.mma.sync"] = multiplyInWarp;
  table["block.ptx.wgmma"] = multiplyInWarpgroup;
  table["nvvm.wgmma.commit.group.sync.aligned"] = [](Slots s) {
    together(s, [](Slots *) { self().warp().products.commit(); });
  };
  table["nvvm.wgmma.wait.group.sync.aligned"] = [](Slots s) {
    meet(self().warp().rendezvous, kLanes);
    self().view.ordered.own[Products].time = self().warp().products.waitUntil(s[0]);
  };
}

} // namespace blockdsl::emulator
