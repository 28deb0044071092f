/* Where a test names a document, its values are from there. The others need long or particular
 * inputs, and were computed with other programs: the digests with GNU coreutils, the AEADs with
 * Libgcrypt, the DRBG and PBKDF2 in Python, and the RSA signature with a key that was thrown away.
 */
#include "crypto/self_test.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>

#include "base/text.h"
#include "crypto/aead.h"
#include "crypto/digest.h"
#include "crypto/drbg.h"
#include "crypto/library.h"
#include "crypto/password.h"

/* The assembly takes up to 1,024 bytes at a time, and has other code for what is left and for short texts. */
#define LONG_SIZE  2111
#define SHORT_SIZE 67

#define PATTERN_PERIOD         251
#define MAX_SCALAR_SIZE        48
#define ML_KEM_CIPHERTEXT_SIZE 1088

struct bench {
    struct env *env;
    struct crypto_library library;
    struct writer decoded; /* one test's constants */
    uint8_t decoded_room[KIB];
    uint8_t pattern[LONG_SIZE];
    uint8_t output[LONG_SIZE + AEAD_TAG_SIZE];
};

static struct bytes hex(struct bench *bench, const char *digits)
{
    size_t start = bench->decoded.size;

    for (uint64_t byte; *digits && text_parse_number(BYTES(digits, 2), 16, UINT8_MAX, &byte); digits += 2)
        write_u8(&bench->decoded, (uint8_t)byte);
    ASSERT(!*digits && !bench->decoded.failed);
    return bytes_after(writer_bytes(&bench->decoded), start);
}

static OSSL_PARAM octets(const char *name, struct bytes value)
{
    return OSSL_PARAM_construct_octet_string(name, (void *)value.data, value.size);
}

static OSSL_PARAM string(const char *name, const char *value)
{
    return OSSL_PARAM_construct_utf8_string(name, (char *)value, 0);
}

static bool output_is(struct bench *bench, size_t size, const char *expected)
{
    return bytes_equal(BYTES(bench->output, size), hex(bench, expected));
}

static bool digest_is(struct bench *bench, const char *algorithm, struct bytes input, const char *expected)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    size_t size;

    return EVP_Q_digest(bench->library.context, algorithm, NULL, input.data, input.size, digest, &size) == 1 &&
           bytes_equal(BYTES(digest, size), hex(bench, expected));
}

static bool test_sha1(struct bench *bench)
{
    return digest_is(bench, "SHA1", BYTES(bench->pattern, LONG_SIZE), "49a474b8d25872d8fced9491d4e34ad84d7fc738");
}

static bool test_sha2(struct bench *bench)
{
    struct bytes input = BYTES(bench->pattern, LONG_SIZE);

    return digest_is(bench, "SHA256", input, "34564aae3f53ede3d5d76c998b9ea5de006881c821f9a66ef1b6406bb28e01c1") &&
           digest_is(bench, "SHA384", input,
                     "c17a4321e5491b9d08223ef097c49892a51313c11e2c1a6c"
                     "25d0c775d447a4c8112a577254980b7a78acfa951d1cc459") &&
           digest_is(bench, "SHA512", input,
                     "3522da4b970eed0596c26a3eaf3e0b3a8f0c0db54b9b52ffde9f8f2004840d32"
                     "759312a988c3f5a0a2a16b142db08a8c944dc1ad5998801929a697cfb097b938");
}

/* RFC 4231 section 4.3 */
static bool test_hmac(struct bench *bench)
{
    struct bytes key = BYTES_OF("Jefe");
    struct bytes data = BYTES_OF("what do ya want for nothing?");
    size_t size;

    return EVP_Q_mac(bench->library.context, "HMAC", NULL, "SHA256", NULL, key.data, key.size, data.data, data.size,
                     bench->output, SHA256_SIZE, &size) &&
           output_is(bench, size, "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

/* RFC 5869 appendix A.1 */
static bool test_hkdf(struct bench *bench)
{
    const OSSL_PARAM parameters[] = {
        string(OSSL_KDF_PARAM_DIGEST, "SHA256"),
        octets(OSSL_KDF_PARAM_KEY, hex(bench, "0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b0b")),
        octets(OSSL_KDF_PARAM_SALT, hex(bench, "000102030405060708090a0b0c")),
        octets(OSSL_KDF_PARAM_INFO, hex(bench, "f0f1f2f3f4f5f6f7f8f9")),
        OSSL_PARAM_END,
    };
    struct bytes expected =
        hex(bench, "3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf34007208d5b887185865");
    EVP_KDF *hkdf = EVP_KDF_fetch(bench->library.context, "HKDF", NULL);
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(hkdf);
    bool ok = context && EVP_KDF_derive(context, bench->output, expected.size, parameters) == 1;

    EVP_KDF_CTX_free(context);
    EVP_KDF_free(hkdf);
    return ok && bytes_equal(BYTES(bench->output, expected.size), expected);
}

static bool test_pbkdf2(struct bench *bench)
{
    struct bytes hash = BYTES_OF("$7$3$c2FsdA==$trB8ss6/SthEaDkaVDgk/M/+Dgdp2+a93xCmVnPEtkjm"
                                 "EtRJGPnOmhmhKUz1FAYoCEuplMOyGk70dBIguBHGMw==");
    struct password_check *check = password_check_start(bench->env->heap, hash, BYTES_OF("password"), 0);
    bool ok = check && password_check_step(check, UINT32_MAX) == PASSWORD_RIGHT;

    password_check_free(bench->env->heap, check);
    return ok;
}

/* The bytes that are compared straddle two requests to the generator. */
static bool test_drbg(struct bench *bench)
{
    struct drbg *drbg = drbg_create(bench->env->heap, bench->pattern);

    if (!drbg)
        return false;
    random_fill(drbg_random(drbg), bench->output, 496);
    random_fill(drbg_random(drbg), bench->output, 32);
    drbg_destroy(drbg);
    return output_is(bench, 32, "38f648edc0cc8c94a35491a50d9af1af97d4335e078e1a5bb2c7d3c91ca2e10c");
}

/* The tag depends on every byte of the ciphertext, so it stands for them. */
static bool aead_round_trip(struct bench *bench, EVP_CIPHER_CTX *context, size_t size, const char *tag)
{
    const uint8_t *nonce = bench->pattern;
    struct bytes associated = BYTES(bench->pattern, 5);
    uint8_t *text = memcpy(bench->output, bench->pattern, size);

    return aead_seal(context, nonce, associated, text, size) &&
           bytes_equal(BYTES(text + size, AEAD_TAG_SIZE), hex(bench, tag)) &&
           aead_open(context, nonce, associated, text, size) && memcmp(text, bench->pattern, size) == 0 &&
           !aead_open(context, nonce, associated, text, size); /* what is there now is not what was sealed */
}

static bool aead_gives(struct bench *bench, const char *algorithm, const char *short_tag, const char *long_tag)
{
    EVP_CIPHER *cipher = EVP_CIPHER_fetch(bench->library.context, algorithm, NULL);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    bool ok = cipher && context && aead_set_key(context, cipher, bench->pattern) &&
              aead_round_trip(bench, context, SHORT_SIZE, short_tag) &&
              aead_round_trip(bench, context, LONG_SIZE, long_tag);

    EVP_CIPHER_CTX_free(context);
    EVP_CIPHER_free(cipher);
    return ok;
}

static bool test_aes_gcm(struct bench *bench)
{
    return aead_gives(bench, "AES-128-GCM", "047000392c20067cb6650da4a404ae7a", "55da402eb4cf652ce05ce29dacd38c10") &&
           aead_gives(bench, "AES-256-GCM", "ad10e6d57d4eeeecf299c9a5111b69d2", "2dc62eb5be7423a2b723be8039d01da5");
}

static bool test_chacha20_poly1305(struct bench *bench)
{
    return aead_gives(bench, "ChaCha20-Poly1305", "d120d21a4550c113b9aaf8b4cce370f2",
                      "08d789385400b8e48b954e64b8af826c");
}

/* Session tickets use it. SP 800-38A appendix F.2.5 */
static bool test_aes_cbc(struct bench *bench)
{
    struct bytes key = hex(bench, "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4");
    struct bytes iv = hex(bench, "000102030405060708090a0b0c0d0e0f");
    struct bytes text = hex(bench, "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51");
    EVP_CIPHER *cipher = EVP_CIPHER_fetch(bench->library.context, "AES-256-CBC", NULL);
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    int size;
    bool ok = cipher && context && EVP_EncryptInit_ex2(context, cipher, key.data, iv.data, NULL) == 1 &&
              EVP_EncryptUpdate(context, bench->output, &size, text.data, (int)text.size) == 1 &&
              output_is(bench, (size_t)size, "f58c4c04d6e5f1ba779eabfb5f7bfbd69cfc4e967edb808d679f777bc6702c7d");

    EVP_CIPHER_CTX_free(context);
    EVP_CIPHER_free(cipher);
    return ok;
}

static EVP_PKEY *import_key(struct bench *bench, const char *algorithm, OSSL_PARAM first, OSSL_PARAM second)
{
    OSSL_PARAM parameters[] = {first, second, OSSL_PARAM_END};
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(bench->library.context, algorithm, NULL);
    EVP_PKEY *key = NULL;

    if (context && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, parameters);
    EVP_PKEY_CTX_free(context);
    return key;
}

static EVP_PKEY *raw_key(struct bench *bench, const char *algorithm, const char *part, const char *digits)
{
    return import_key(bench, algorithm, octets(part, hex(bench, digits)), OSSL_PARAM_construct_end());
}

/* OpenSSL takes integers with their lowest byte first. */
static OSSL_PARAM integer(struct bench *bench, const char *name, const char *digits)
{
    struct bytes big_endian = hex(bench, digits);
    uint8_t *reversed = write_room(&bench->decoded, big_endian.size);

    ASSERT(reversed);
    for (size_t i = 0; i < big_endian.size; i++)
        reversed[i] = big_endian.data[big_endian.size - 1 - i];
    return OSSL_PARAM_construct_BN(name, reversed, big_endian.size);
}

static EVP_PKEY *curve_scalar(struct bench *bench, const char *curve, const char *digits)
{
    return import_key(bench, "EC", string(OSSL_PKEY_PARAM_GROUP_NAME, curve),
                      integer(bench, OSSL_PKEY_PARAM_PRIV_KEY, digits));
}

static EVP_PKEY *curve_point(struct bench *bench, const char *curve, const char *digits)
{
    return import_key(bench, "EC", string(OSSL_PKEY_PARAM_GROUP_NAME, curve),
                      octets(OSSL_PKEY_PARAM_PUB_KEY, hex(bench, digits)));
}

/* Frees both keys. */
static bool agree_on(struct bench *bench, EVP_PKEY *ours, EVP_PKEY *theirs, const char *expected)
{
    EVP_PKEY_CTX *context = ours && theirs ? EVP_PKEY_CTX_new_from_pkey(bench->library.context, ours, NULL) : NULL;
    size_t size = MAX_SCALAR_SIZE;
    bool ok = context && EVP_PKEY_derive_init(context) == 1 && EVP_PKEY_derive_set_peer_ex(context, theirs, 0) == 1 &&
              EVP_PKEY_derive(context, bench->output, &size) == 1 && output_is(bench, size, expected);

    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(ours);
    EVP_PKEY_free(theirs);
    return ok;
}

/* RFC 7748 section 6.1 */
static bool test_x25519(struct bench *bench)
{
    const char *scalar = "77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a";
    const char *point = "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f";
    const char *shared = "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742";

    return agree_on(bench, raw_key(bench, "X25519", OSSL_PKEY_PARAM_PRIV_KEY, scalar),
                    raw_key(bench, "X25519", OSSL_PKEY_PARAM_PUB_KEY, point), shared);
}

/* RFC 5903 section 8.1 */
static bool test_ecdh_p256(struct bench *bench)
{
    const char *scalar = "c88f01f510d9ac3f70a292daa2316de544e9aab8afe84049c62a9c57862d1433";
    const char *point = "04"
                        "d12dfb5289c8d4f81208b70270398c342296970a0bccb74c736fc7554494bf63"
                        "56fbf3ca366cc23e8157854c13c58d6aac23f046ada30f8353e74f33039872ab";
    const char *shared = "d6840f6b42f6edafd13116e0e12565202fef8e9ece7dce03812464d04b9442de";

    return agree_on(bench, curve_scalar(bench, "P-256", scalar), curve_point(bench, "P-256", point), shared);
}

/* RFC 5903 section 8.2 */
static bool test_ecdh_p384(struct bench *bench)
{
    const char *scalar = "099f3c7034d4a2c699884d73a375a67f7624ef7c6b3c0f16"
                         "0647b67414dce655e35b538041e649ee3faef896783ab194";
    const char *point = "04"
                        "e558dbef53eecde3d3fccfc1aea08a89a987475d12fd950d"
                        "83cfa41732bc509d0d1ac43a0336def96fda41d0774a3571"
                        "dcfbec7aacf3196472169e838430367f66eebe3c6e70c416"
                        "dd5f0c68759dd1fff83fa40142209dff5eaad96db9e6386c";
    const char *shared = "11187331c279962d93d604243fd592cb9d0a926f422e4718"
                         "7521287e7156c5c4d603135569b9e9d09cf5d4a270f59746";

    return agree_on(bench, curve_scalar(bench, "P-384", scalar), curve_point(bench, "P-384", point), shared);
}

struct signed_message {
    const char *digest;
    const OSSL_PARAM *parameters;
    struct bytes message;
    struct bytes signature;
};

static bool signs(struct bench *bench, EVP_PKEY *key, const struct signed_message *known)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    size_t size = sizeof bench->output;
    bool ok = key && context &&
              EVP_DigestSignInit_ex(context, NULL, known->digest, bench->library.context, NULL, key,
                                    known->parameters) == 1 &&
              EVP_DigestSign(context, bench->output, &size, known->message.data, known->message.size) == 1;

    EVP_MD_CTX_free(context);
    return ok && bytes_equal(BYTES(bench->output, size), known->signature);
}

/* 1 for a good signature, 0 for a bad one, and less for an error. */
static int verify(struct bench *bench, EVP_PKEY *key, const struct signed_message *known, struct bytes message)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    int verdict = -1;

    if (key && context &&
        EVP_DigestVerifyInit_ex(context, NULL, known->digest, bench->library.context, NULL, key, known->parameters) ==
            1)
        verdict = EVP_DigestVerify(context, known->signature.data, known->signature.size, message.data, message.size);
    EVP_MD_CTX_free(context);
    return verdict;
}

static bool verifies(struct bench *bench, EVP_PKEY *key, const struct signed_message *known)
{
    return verify(bench, key, known, known->message) == 1 && verify(bench, key, known, BYTES_OF("forged")) == 0;
}

/* RFC 6979 appendix A.2.5 */
static bool test_ecdsa(struct bench *bench)
{
    unsigned deterministic = 1;
    const OSSL_PARAM parameters[] = {OSSL_PARAM_uint(OSSL_SIGNATURE_PARAM_NONCE_TYPE, &deterministic), OSSL_PARAM_END};
    const char *scalar = "c9afa9d845ba75166b5c215767b1d6934e50c3db36e89b127b8a622b120f6721";
    const char *point = "04"
                        "60fed4ba255a9d31c961eb74c6356d68c049b8923b61fa6ce669622e60f29fb6"
                        "7903fe1008b8bc99a41ae9e95628bc64f2f1b20c2d7e9f5177a3c294d4462299";
    const char *signature = "3046022100efd48b2aacb6a8fd1140dd9cd45e81d69d2c877b56aaf991c34d0ea84eaf3716"
                            "022100f7cb1c942d657c41d436c7a1b6e29f65f3e900dbb9aff4064dc4ab2f843acda8";
    struct signed_message known = {"SHA256", parameters, BYTES_OF("sample"), hex(bench, signature)};
    EVP_PKEY *signer = curve_scalar(bench, "P-256", scalar);
    EVP_PKEY *verifier = curve_point(bench, "P-256", point);
    bool ok = signs(bench, signer, &known) && verifies(bench, verifier, &known);

    EVP_PKEY_free(signer);
    EVP_PKEY_free(verifier);
    return ok;
}

/* RFC 8032 section 7.1, test 2 */
static bool test_ed25519(struct bench *bench)
{
    const char *seed = "4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb";
    const char *signature = "92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da"
                            "085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00";
    struct signed_message known = {NULL, NULL, hex(bench, "72"), hex(bench, signature)};
    EVP_PKEY *key = raw_key(bench, "ED25519", OSSL_PKEY_PARAM_PRIV_KEY, seed);
    bool ok = signs(bench, key, &known) && verifies(bench, key, &known);

    EVP_PKEY_free(key);
    return ok;
}

/* Signing needs no test of its own: OpenSSL verifies each RSA signature before it lets it out. */
static bool test_rsa(struct bench *bench)
{
    const OSSL_PARAM parameters[] = {string(OSSL_SIGNATURE_PARAM_PAD_MODE, "pss"), OSSL_PARAM_END};
    const char *modulus = "ad18844b9577a2cf6086042b35f14929be71921911f7efd64e711f8bd6c663ea"
                          "5d878d573f81bea098877a12689de55d57fc09bfd7c3174c9eb5385fe0b19c12"
                          "23c13ca7401fc61e3b0b6429164da7be49383d3f09e97158d0fe8d8c8af42a70"
                          "b60db5d757c15728a1efd8c142997f28f93946982ba027b43f09da7c4e65c785"
                          "271085fa5b4da89a1fe952dcbbb22f2433da3fef57f2e070414d36c48cb2647d"
                          "b0c46ff54e035990bed863ae23a4994800100b340f12f5ab269b41766e03b7d6"
                          "b1087d9423b143a5190bb3f0278512a371224387d10279983dd5e0fe1a9a1c38"
                          "3103069fac2a8760cf4d62dfa75c4cf1af4c23bfde5548a8837d60507c9d9f0b";
    const char *signature = "4a16cbb30d4005605d3997bd9bd4c52bb7d72dcaa924260d1d6783d66d75403d"
                            "d8e89f35720738b16dacac7d3ee1e7d86ddb1c1387fb23dbfa0cab2bc649d93d"
                            "a8a5590e63b9eb5e1cd71e6df4564e6c64962a01341b6b3a4b5c7e8adf95ada7"
                            "234929fce8f28fcce35df221c51d368c91cfb65ea3a84df5537d9953e5e672b3"
                            "f27794bb597ee73a13984fc4d6fc3578afb88b78361bfdea9c6e5cabd6f34ee9"
                            "6fb0b7b6aaf77056b72766cc19d63504561467e55bb3f349000d04c2968628d4"
                            "2f67065a780bd29704d3a3dc22cf8a60550433fbf5b555bc24f5689191fccb68"
                            "7723bf8f8e0af910068305f92f2512cdadb2cde91cec9b61f1982e124427fbe8";
    struct signed_message known = {"SHA256", parameters, BYTES_OF("sample"), hex(bench, signature)};
    EVP_PKEY *key = import_key(bench, "RSA", integer(bench, OSSL_PKEY_PARAM_RSA_N, modulus),
                               integer(bench, OSSL_PKEY_PARAM_RSA_E, "010001"));
    bool ok = verifies(bench, key, &known);

    EVP_PKEY_free(key);
    return ok;
}

/* The first of the known answers that ML-KEM's authors publish. A server only encapsulates. */
static bool test_ml_kem(struct bench *bench)
{
    const char *seed = "7c9935a0b07694aa0c6d10e4db6b1add2fd81a25ccb148032dcd739936737f2d"
                       "8626ed79d451140800e03b59b956f8210e556067407d13dc90fa9e8b872bfb8f";
    const char *entropy = "147c03f7a5bebba406c8fae1874d7f13c80efe79a3a9a874cc09fe76f6997615";
    const char *shared = "e7184a0975ee3470878d2d159ec83129c8aec253d4ee17b4810311d198cd0368";
    const char *ciphertext_digest = "36829a2f35cbf4deb62c0a12a15c22dae9f8d2c252566fc24f88abe805cb575e";
    const OSSL_PARAM parameters[] = {octets(OSSL_KEM_PARAM_IKME, hex(bench, entropy)), OSSL_PARAM_END};
    EVP_PKEY *key = raw_key(bench, "ML-KEM-768", OSSL_PKEY_PARAM_ML_KEM_SEED, seed);
    EVP_PKEY_CTX *context = key ? EVP_PKEY_CTX_new_from_pkey(bench->library.context, key, NULL) : NULL;
    uint8_t *ciphertext = bench->output + SHA256_SIZE;
    size_t ciphertext_size = ML_KEM_CIPHERTEXT_SIZE;
    size_t size = SHA256_SIZE;
    bool ok = context && EVP_PKEY_encapsulate_init(context, parameters) == 1 &&
              EVP_PKEY_encapsulate(context, ciphertext, &ciphertext_size, bench->output, &size) == 1;

    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(key);
    return ok && output_is(bench, size, shared) &&
           digest_is(bench, "SHA256", BYTES(ciphertext, ciphertext_size), ciphertext_digest);
}

static const char *first_failure(struct bench *bench)
{
    static const struct {
        const char *name;
        bool (*passes)(struct bench *bench);
    } tests[] = {
        {"SHA-1", test_sha1},
        {"SHA-2", test_sha2},
        {"HMAC", test_hmac},
        {"HKDF", test_hkdf},
        {"PBKDF2", test_pbkdf2},
        {"AES-GCM", test_aes_gcm},
        {"ChaCha20-Poly1305", test_chacha20_poly1305},
        {"AES-CBC", test_aes_cbc},
        {"CTR_DRBG", test_drbg},
        {"X25519", test_x25519},
        {"ECDH P-256", test_ecdh_p256},
        {"ECDH P-384", test_ecdh_p384},
        {"ECDSA P-256", test_ecdsa},
        {"Ed25519", test_ed25519},
        {"RSA", test_rsa},
        {"ML-KEM-768", test_ml_kem},
    };

    for (size_t i = 0; i < LONG_SIZE; i++)
        bench->pattern[i] = (uint8_t)(i % PATTERN_PERIOD);
    for (size_t i = 0; i < ARRAY_SIZE(tests); i++) {
        bench->decoded = writer_of(bench->decoded_room, sizeof bench->decoded_room);
        if (!tests[i].passes(bench))
            return tests[i].name;
    }
    return NULL;
}

const char *crypto_self_test(struct env *env)
{
    struct bench *bench = HEAP_NEW(env->heap, struct bench);
    const char *failure = "memory for the tests";

    if (bench && crypto_library_open(&bench->library, env->random)) {
        bench->env = env;
        failure = first_failure(bench);
        crypto_library_close(&bench->library);
    }
    heap_free(env->heap, bench);
    ERR_clear_error(); /* the forgeries left some */
    return failure;
}
