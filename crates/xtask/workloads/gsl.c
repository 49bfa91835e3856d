/* Multiplies and factors matrices, and transforms signals of several lengths. */
#include <gsl/gsl_blas.h>
#include <gsl/gsl_fft_complex.h>
#include <gsl/gsl_fft_halfcomplex.h>
#include <gsl/gsl_fft_real.h>
#include <gsl/gsl_linalg.h>

#include "samples.h"

static void fill(double *numbers, size_t count) {
  for (size_t i = 0; i < count; i++) numbers[i] = below(2001) / 1000.0 - 1;
}

static void matrices(size_t n, int rounds) {
  gsl_matrix *a = gsl_matrix_alloc(n, n), *b = gsl_matrix_alloc(n, n), *c = gsl_matrix_alloc(n, n);
  gsl_vector *x = gsl_vector_alloc(n);
  gsl_permutation *order = gsl_permutation_alloc(n);
  double total = 0;
  for (int sign; rounds > 0; rounds--) {
    fill(a->data, n * n);
    fill(x->data, n);
    gsl_matrix_set_identity(b);
    gsl_blas_dgemm(CblasTrans, CblasNoTrans, 1, a, a, 1, b);
    gsl_blas_dgemm(CblasNoTrans, CblasTrans, 1, a, b, 0, c);
    CHECK(!gsl_linalg_LU_decomp(c, order, &sign) && !gsl_linalg_LU_svx(c, order, x));
    CHECK(!gsl_linalg_cholesky_decomp1(b) && !gsl_linalg_cholesky_svx(b, x));
    total += gsl_blas_dnrm2(x);
    CHECK(!gsl_linalg_QR_decomp(a, x));
    total += gsl_blas_dasum(x);
  }
  printf("%zu: %.9g\n", n, total);
}

static void transforms(size_t n, int rounds) {
  double *signal = malloc(2 * n * sizeof *signal);
  gsl_fft_complex_wavetable *table = gsl_fft_complex_wavetable_alloc(n);
  gsl_fft_complex_workspace *work = gsl_fft_complex_workspace_alloc(n);
  gsl_fft_real_wavetable *real = gsl_fft_real_wavetable_alloc(n);
  gsl_fft_halfcomplex_wavetable *half = gsl_fft_halfcomplex_wavetable_alloc(n);
  gsl_fft_real_workspace *real_work = gsl_fft_real_workspace_alloc(n);
  fill(signal, 2 * n);
  for (; rounds > 0; rounds--) {
    CHECK(!gsl_fft_complex_forward(signal, 1, n, table, work) && !gsl_fft_complex_inverse(signal, 1, n, table, work));
    CHECK(!gsl_fft_real_transform(signal, 2, n, real, real_work) && !gsl_fft_halfcomplex_inverse(signal, 2, n, half, real_work));
    if (!(n & (n - 1))) CHECK(!gsl_fft_complex_radix2_forward(signal, 1, n) && !gsl_fft_complex_radix2_inverse(signal, 1, n));
  }
  printf("%zu: %.9g\n", n, signal[n]);
}

int main(void) {
  matrices(12, 20000);
  matrices(150, 30);
  transforms(1024, 2500);
  transforms(3 * 4 * 5 * 7 * 11, 600);
}
