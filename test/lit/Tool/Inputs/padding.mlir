module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %dot = transform.structured.match ops{["linalg.matmul"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %padded:3 = transform.structured.pad %dot pad_to_multiple_of [48]
        {padding_values = [0.0 : f16, 0.0 : f16, 0.0 : f32], padding_dimensions = [2]}
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
