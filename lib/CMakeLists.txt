set(LLVM_TARGET_DEFINITIONS Transforms/Passes.td)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/Transforms)
mlir_tablegen(Transforms/Passes.h.inc -gen-pass-decls -name Block)
add_public_tablegen_target(BlockPassesIncGen)

# LLVM's options switch all warnings off.
string(REGEX REPLACE " -w( |$)" " " CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")

# Compiles up to seven files of one folder as one, so that a new file rebuilds only its folder.
function(compile_in_groups name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    list(LENGTH seen_in_${folder} earlier)
    list(APPEND seen_in_${folder} ${file})
    math(EXPR group "${earlier} / 7")
    set_source_files_properties(${file} PROPERTIES UNITY_GROUP ${folder}${group})
  endforeach()
endfunction()

function(blockdsl_objects name)
  cmake_parse_arguments(ARG "" "PRECOMPILE" "FOLDERS" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp")
  file(GLOB files CONFIGURE_DEPENDS ${ARG_FOLDERS})
  add_library(${name} OBJECT ${files})
  add_dependencies(${name} BlockDialectIncGen BlockPassesIncGen)
  # GCC wrongly finds uninitialised values in the parsers that TableGen writes.
  target_compile_options(${name} PRIVATE -fno-rtti -fno-exceptions -fvisibility=hidden -Wall
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
                         $<$<BOOL:${BLOCKDSL_WERROR}>:-Werror>)
  if(ARG_PRECOMPILE)
    # Parsing MLIR's headers is most of the build, and optimising these passes hard gains nothing.
    target_precompile_headers(${name} PRIVATE ${ARG_PRECOMPILE})
    target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
    compile_in_groups(${name} ${files})
  endif()
endfunction()

blockdsl_objects(BlockCompiler
  FOLDERS ${PROJECT_SOURCE_DIR}/dialect Analysis Schedule Transforms Transforms/* CAPI Workarounds
  PRECOMPILE ${PROJECT_SOURCE_DIR}/lib/Upstream.h)
set_source_files_properties(CAPI/CodeGen.cpp Workarounds/Llvm.cpp Workarounds/Waits.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
blockdsl_objects(BlockSupport FOLDERS Layout Target Runtime Runtime/*)

add_library(BlockLibraries INTERFACE)
target_link_libraries(BlockLibraries INTERFACE
  MLIRAffineToStandard MLIRAffineUtils MLIRGPUTransforms MLIRLinalgTransformOps MLIRSCFTransformOps
  MLIRSCFUtils MLIRTensorInferTypeOpInterfaceImpl MLIRTensorTilingInterfaceImpl
  MLIRTensorTransformOps MLIRTransformDebugExtension MLIRTransformDialectTransforms
  MLIRArithValueBoundsOpInterfaceImpl MLIRTransformLoopExtension
  MLIRArithToLLVM MLIRArithTransforms MLIRComplexToLLVM MLIRControlFlowToLLVM
  MLIRFuncInlinerExtension MLIRFuncToLLVM MLIRGPUDialect MLIRGPUToNVVMTransforms MLIRIndexToLLVM
  MLIRLinalgDialect MLIRLinalgTransforms MLIRLLVMIRTransforms MLIRMathToLLVM MLIRMathToLibm
  MLIRMathTransforms MLIRSCFTransforms MLIRTensorTransforms MLIRVectorTransforms
  MLIRMemRefToLLVM MLIRNVVMToLLVM MLIROptLib MLIRReconcileUnrealizedCasts MLIRSCFToControlFlow
  MLIRTransforms MLIRUBToLLVM MLIRVectorToLLVM MLIRNVVMTarget MLIRNVVMLibdevice
  MLIRBuiltinToLLVMIRTranslation MLIRGPUToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
  MLIRNVVMToLLVMIRTranslation LLVMStatic)
