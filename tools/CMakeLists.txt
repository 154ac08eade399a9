add_executable(blockdsl-opt blockdsl-opt.cpp)
target_link_libraries(blockdsl-opt PRIVATE BlockDSL)
set(libraries blockdsl/_mlir/_mlir_libs)
set_target_properties(blockdsl-opt PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${libraries}
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN")
install(TARGETS blockdsl-opt DESTINATION ${libraries} COMPONENT blockdsl)
