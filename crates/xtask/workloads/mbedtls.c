/* Hashes and enciphers a sample, and raises big numbers to powers. */
#include "mbedtls/aes.h"
#include "mbedtls/bignum.h"
#include "mbedtls/chacha20.h"
#include "mbedtls/md5.h"
#include "mbedtls/poly1305.h"
#include "mbedtls/sha1.h"
#include "mbedtls/sha256.h"
#include "mbedtls/sha512.h"
#include "samples.h"

enum { SIZE = 1 << 20 };

static void powers(const unsigned char *bytes, size_t size, int count) {
  mbedtls_mpi base, modulus, power, inverse;
  mbedtls_mpi *all[] = {&base, &modulus, &power, &inverse};
  for (int i = 0; i < 4; i++) mbedtls_mpi_init(all[i]);
  CHECK(!mbedtls_mpi_read_binary(&modulus, bytes, size) && !mbedtls_mpi_set_bit(&modulus, 0, 1));
  CHECK(!mbedtls_mpi_read_binary(&base, bytes + size, size - 1));
  for (int i = 0; i < count; i++) {
    CHECK(!mbedtls_mpi_exp_mod(&power, &base, &base, &modulus, NULL) && !mbedtls_mpi_gcd(&inverse, &power, &modulus));
    CHECK(!mbedtls_mpi_add_mpi(&base, &power, &inverse));
  }
  char text[2048];
  CHECK(!mbedtls_mpi_write_string(&base, 10, text, sizeof text, &size));
  printf("%.40s\n", text);
  for (int i = 0; i < 4; i++) mbedtls_mpi_free(all[i]);
}

int main(void) {
  unsigned char *sample = make_sample(NOISE, SIZE), out[64] = {0};
  powers(sample, 32, 1500);
  powers(sample, 256, 30);
  for (int round = 0; round < 24; round++) {
    CHECK(!mbedtls_md5_ret(sample, SIZE, sample) && !mbedtls_sha1_ret(sample, SIZE, sample + 16));
    CHECK(!mbedtls_sha256_ret(sample, SIZE, sample + 40, 0) && !mbedtls_sha512_ret(sample, SIZE, out, 0));
    CHECK(!mbedtls_chacha20_crypt(out, out + 32, 1, SIZE, sample, sample) && !mbedtls_poly1305_mac(out, sample, SIZE, out + 48));
    mbedtls_aes_context aes;
    mbedtls_aes_init(&aes);
    CHECK(!mbedtls_aes_setkey_enc(&aes, out + 32, 256));
    for (size_t at = 0; at < SIZE; at += 16) mbedtls_aes_crypt_ecb(&aes, MBEDTLS_AES_ENCRYPT, sample + at, sample + at);
    printf("%08x\n", digest(sample, 4096));
  }
}
