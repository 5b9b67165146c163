// Each element to the fifth power, which is defined for negative numbers too.
func.func @main(%input: tensor<4x16xf32>) -> tensor<4x16xf32> {
  %exponent = arith.constant dense<5.0> : tensor<4x16xf32>
  %power = math.powf %input, %exponent : tensor<4x16xf32>
  return %power : tensor<4x16xf32>
}
