#include "lib/CAPI/Compiler.h"

int main(int argc, char **argv) { return blockdslOptMain(argc, argv); }
