cmake_minimum_required(VERSION 3.25)
project(blockdsl LANGUAGES C CXX)

option(BLOCKDSL_WERROR "Treat warnings in blockdsl's own C++ as errors" OFF)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Python3 REQUIRED COMPONENTS Interpreter Development.Module)
set(Python_EXECUTABLE ${Python3_EXECUTABLE})
include(cmake/FindSDK.cmake)
include(TableGen)
include(AddLLVM)
include(AddMLIR)
include(HandleLLVMOptions)

include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})

add_subdirectory(dialect)
add_subdirectory(lib)
add_subdirectory(python)
add_subdirectory(tools)
