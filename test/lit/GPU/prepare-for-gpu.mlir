// RUN: blockdsl-opt %s --block-convert-to-linalg --block-fuse --block-prepare-for-gpu | FileCheck %s

// CHECK-LABEL: func @reshape_is_one_conversion
// CHECK-NEXT: %[[Y:.+]] = block.convert %arg0 : tensor<12x80xf32> -> tensor<15x64xf32>
// CHECK-NEXT: return %[[Y]]
func.func @reshape_is_one_conversion(%x: tensor<12x80xf32>) -> tensor<15x64xf32> {
  %y = block.reshape %x : tensor<12x80xf32> -> tensor<15x64xf32>
  return %y : tensor<15x64xf32>
}

// CHECK-LABEL: func @reverse_scan
// CHECK: tensor.extract %arg0
// CHECK: %[[SUMS:.+]] = block.scan %{{.+}} axis 0 {
// CHECK: tensor.extract %[[SUMS]]
func.func @reverse_scan(%x: tensor<80xf32>) -> tensor<80xf32> {
  %y = block.scan %x axis 0 reverse {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : tensor<80xf32> -> tensor<80xf32>
  return %y : tensor<80xf32>
}

// CHECK-LABEL: func @forward_scan
// CHECK-NEXT: %[[SUMS:.+]] = block.scan %arg0 axis 0 {
// CHECK-NOT: tensor.extract
// CHECK: return %[[SUMS]]
func.func @forward_scan(%x: tensor<80xf32>) -> tensor<80xf32> {
  %y = block.scan %x axis 0 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : tensor<80xf32> -> tensor<80xf32>
  return %y : tensor<80xf32>
}
