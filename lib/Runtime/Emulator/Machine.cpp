#include "lib/Runtime/Symbols.h"
namespace blockdsl {
void addEmulatorSymbols(Symbols &) {}
std::string launchEmulated(Entry, const uint64_t *, Grid, int, int64_t, int, uint64_t) { return "no emulator"; }
}
