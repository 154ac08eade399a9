# Finds MLIR: the build that -DMLIR_DIR names, else the SDK wheels of the Python environment.

if(NOT MLIR_DIR)
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -c
            "import mlir, llvm; print(mlir.__path__[0] + ';' + llvm.__path__[0], end='')"
    OUTPUT_VARIABLE sdk COMMAND_ERROR_IS_FATAL ANY)
  list(APPEND CMAKE_PREFIX_PATH ${sdk})
  find_package(LLVM REQUIRED CONFIG)
endif()
find_package(MLIR REQUIRED CONFIG)
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})

# The SDK's targets link libLLVM.so, which is too large to ship. Link LLVM statically instead.
llvm_map_components_to_libnames(llvm_static
  NVPTX native OrcJIT Passes Linker IRReader FrontendOpenMP)
add_library(LLVMStatic INTERFACE IMPORTED)
target_link_libraries(LLVMStatic INTERFACE ${llvm_static})
foreach(target IN LISTS MLIR_EXPORTED_TARGETS)
  foreach(property INTERFACE_LINK_LIBRARIES MLIR_AGGREGATE_DEP_LIBS_IMPORTED)
    get_target_property(linked ${target} ${property})
    if(linked)
      list(TRANSFORM linked REPLACE "^LLVM$" LLVMStatic)
      set_target_properties(${target} PROPERTIES ${property} "${linked}")
    endif()
  endforeach()
endforeach()
set(LLVM_LINK_LLVM_DYLIB OFF)
