# Builds MLIR's Python bindings as blockdsl._mlir, around one library that holds the whole compiler.

set(MLIR_PYTHON_PACKAGE_PREFIX blockdsl._mlir)
set(MLIR_BINDINGS_PYTHON_INSTALL_PREFIX blockdsl/_mlir)
set(MLIR_BINDINGS_PYTHON_NB_DOMAIN blockdsl)
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
include(MLIRDetectPythonEnv)
mlir_configure_python_dev_packages()
include(AddMLIRPython)
add_compile_definitions(MLIR_PYTHON_PACKAGE_PREFIX=blockdsl._mlir.)

declare_mlir_python_sources(BlockPythonSources)
declare_mlir_dialect_python_bindings(
  ADD_TO_PARENT BlockPythonSources
  ROOT_DIR ${CMAKE_CURRENT_SOURCE_DIR}/bindings
  TD_FILE dialects/BlockOps.td
  SOURCES dialects/block.py
  DIALECT_NAME block
  GEN_ENUM_BINDINGS)
declare_mlir_python_extension(BlockPythonSources.Compiler
  MODULE_NAME _site_initialize_0
  ADD_TO_PARENT BlockPythonSources
  ROOT_DIR ${CMAKE_CURRENT_SOURCE_DIR}/bindings
  SOURCES Compiler.cpp Launches.cpp Layouts.cpp
  EMBED_CAPI_LINK_LIBS MLIRCAPITransforms)

# nanobind optimises for size, but this file is most of what a launch costs us.
set_source_files_properties(bindings/Launches.cpp PROPERTIES COMPILE_OPTIONS "-O2;-U_GLIBCXX_ASSERTIONS")

set(bindings
  BlockPythonSources
  MLIRPythonSources.Core
  MLIRPythonExtension.Core.type_stub_gen
  MLIRPythonSources.Dialects.affine
  MLIRPythonSources.Dialects.arith
  MLIRPythonSources.Dialects.builtin
  MLIRPythonSources.Dialects.complex # which linalg imports
  MLIRPythonSources.Dialects.func
  MLIRPythonSources.Dialects.gpu
  MLIRPythonSources.Dialects.linalg
  MLIRPythonSources.Dialects.llvm
  MLIRPythonSources.Dialects.loop_transform
  MLIRPythonSources.Dialects.math
  MLIRPythonSources.Dialects.memref
  MLIRPythonSources.Dialects.nvvm
  MLIRPythonSources.Dialects.scf
  MLIRPythonSources.Dialects.structured_transform
  MLIRPythonSources.Dialects.tensor
  MLIRPythonSources.Dialects.transform
  MLIRPythonSources.Dialects.transform.extras
  MLIRPythonSources.Dialects.transform.interpreter
  MLIRPythonSources.Dialects.vector)
set(package ${PROJECT_BINARY_DIR}/${MLIR_BINDINGS_PYTHON_INSTALL_PREFIX})

add_mlir_python_common_capi_library(BlockDSL
  INSTALL_COMPONENT blockdsl
  INSTALL_DESTINATION ${MLIR_BINDINGS_PYTHON_INSTALL_PREFIX}/_mlir_libs
  OUTPUT_DIRECTORY ${package}/_mlir_libs
  RELATIVE_INSTALL_ROOT "../../.."
  DECLARED_SOURCES ${bindings})
target_link_libraries(BlockDSL PRIVATE BlockCompiler BlockSupport BlockLibraries)
# Hiding LLVM shrinks the library, and keeps it apart from any other LLVM in the process.
target_link_options(BlockDSL PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)

add_mlir_python_modules(blockdsl
  ROOT_PREFIX ${package}
  INSTALL_PREFIX ${MLIR_BINDINGS_PYTHON_INSTALL_PREFIX}
  DECLARED_SOURCES ${bindings}
  COMMON_CAPI_LINK_LIBS BlockDSL)
