#pragma once

/// Winograd's F(4, 3): four outputs of a filter with three taps, from six products where it would take twelve. Its
/// points are 0, ±1/√2, ±√2 and infinity, which magnify rounding less than the usual whole numbers do.
namespace backlot::tensor::winograd {

inline constexpr int outputs = 4;
inline constexpr int products = 6;

/// A kernel can make one as a constant of its own, so that the zeros cost nothing.
struct Matrices {
  static constexpr float a = 0.70710678F;
  static constexpr float b = 2 * a;

  float of_inputs[products][products]{
      {1, 0, -2.5F, 0, 1, 0},   //
      {0, -b, -2, a, 1, 0},     //
      {0, b, -2, -a, 1, 0},     //
      {0, -a, -0.5F, b, 1, 0},  //
      {0, a, -0.5F, -b, 1, 0},  //
      {0, 1, 0, -2.5F, 0, 1},
  };
  float of_taps[products][3]{
      {1, 0, 0},                     //
      {-2.F / 3, -b / 3, -1.F / 3},  //
      {-2.F / 3, b / 3, -1.F / 3},   //
      {1.F / 6, b / 6, 1.F / 3},     //
      {1.F / 6, -b / 6, 1.F / 3},    //
      {0, 0, 1},
  };
  float of_products[outputs][products]{
      {1, 1, 1, 1, 1, 0},        //
      {0, a, -a, b, -b, 0},      //
      {0, 0.5F, 0.5F, 2, 2, 0},  //
      {0, a / 2, -a / 2, 2 * b, -2 * b, 1},
  };
};

}  // namespace backlot::tensor::winograd
