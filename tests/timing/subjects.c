/* The operations that handle a secret, and the two classes of input for each. */
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include "base/base64.h"
#include "crypto/aead.h"
#include "crypto/digest.h"
#include "crypto/password.h"
#include "crypto/signature.h"
#include "tests/timing/timing.h"

#define SECRET_SIZE 32
#define RECORD_SIZE 16
#define OUTPUT_MAX  (2 * KIB)

#define PASSWORD "open sesame"
#define SALT     "twelve bytes"
#define MESSAGE  "what is signed"

bool subjects_leak;

static struct heap *heap;
static struct random *generator;
static struct crypto_library library;
static EVP_CIPHER_CTX *cipher;
static EVP_PKEY *peer;
static const uint8_t zeroes[SECRET_SIZE];
static uint8_t output[OUTPUT_MAX];

static void require(bool condition)
{
    ASSERT(condition);
}

void subjects_open(struct env *env)
{
    heap = env->heap;
    generator = env->random;
    cipher = EVP_CIPHER_CTX_new();
    require(cipher && crypto_library_open(&library, generator));
}

/* The linker sends every call here, OpenSSL's own too. */
int __real_CRYPTO_memcmp(const void *one, const void *other, size_t size);
int __wrap_CRYPTO_memcmp(const void *one, const void *other, size_t size);

int __wrap_CRYPTO_memcmp(const void *one, const void *other, size_t size)
{
    if (!subjects_leak)
        return __real_CRYPTO_memcmp(one, other, size);
    for (size_t i = 0; i < size; i++) {
        if (((const volatile uint8_t *)one)[i] != ((const volatile uint8_t *)other)[i])
            return 1;
    }
    return 0;
}

/* As double-and-add does, but each step is one multiplication, where a point's addition is hundreds. */
static void leak_weight(const struct subject *subject, const struct input *input)
{
    static volatile uint64_t product;

    for (size_t bit = 0; subjects_leak && bit < subject->secret_bits; bit++) {
        if (input->bytes[bit / 8 % SECRET_SIZE] >> (bit % 8) & 1)
            product = product * product + bit;
    }
}

/* Both classes are wrong: the special one only in its last byte, and the other in its first. */
static void spoil(const struct input *input, uint8_t *value, size_t size)
{
    value[input->is_special ? size - 1 : 0] ^= 1;
}

/* No guess can be found whose digest agrees in 63 bytes, so it is the stored hash that differs. */
static void prepare_password(const struct subject *subject, struct input *input)
{
    struct writer hash = writer_of(input->bytes, sizeof input->bytes);
    uint8_t value[SHA512_SIZE];

    (void)subject;
    require(digest_sha512(BYTES_OF(PASSWORD SALT), value));
    spoil(input, value, sizeof value);
    write_format(&hash, "$6$");
    write_base64(&hash, BYTES_OF(SALT));
    write_u8(&hash, '$');
    write_base64(&hash, BYTES(value, sizeof value));
    input->size = hash.size;
}

static void check_password(const struct subject *subject, struct input *input)
{
    struct password_check *check = password_check_start(heap, BYTES(input->bytes, input->size), BYTES_OF(PASSWORD), 1);

    (void)subject;
    require(check && password_check_step(check, 1) == PASSWORD_WRONG);
    password_check_free(heap, check);
}

static void prepare_record(const struct subject *subject, struct input *input)
{
    EVP_CIPHER *algorithm = EVP_CIPHER_fetch(library.context, subject->algorithm, NULL);

    require(algorithm && aead_set_key(cipher, algorithm, zeroes));
    require(aead_seal(cipher, zeroes, BYTES(zeroes, 5), input->bytes, RECORD_SIZE));
    spoil(input, input->bytes + RECORD_SIZE, AEAD_TAG_SIZE);
    EVP_CIPHER_free(algorithm);
}

static void open_record(const struct subject *subject, struct input *input)
{
    (void)subject;
    require(!aead_open(cipher, zeroes, BYTES(zeroes, 5), input->bytes, RECORD_SIZE));
}

/* The special secret has two bits set, and the others are random. All are below P-256's order, and of full length. */
static void prepare_secret(const struct subject *subject, struct input *input)
{
    (void)subject;
    random_fill(generator, input->bytes, SECRET_SIZE);
    if (input->is_special)
        memset(input->bytes, 0, SECRET_SIZE);
    input->bytes[0] = (input->bytes[0] & 0x3f) | 0x80;
    input->bytes[SECRET_SIZE - 1] |= 0x40;
}

static EVP_PKEY *make_p256_key(const uint8_t secret[SECRET_SIZE])
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(library.context, "EC", NULL);
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    BIGNUM *number = BN_bin2bn(secret, SECRET_SIZE, NULL);
    OSSL_PARAM *parameters;
    EVP_PKEY *key = NULL;

    require(OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0));
    require(OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_PRIV_KEY, number));
    parameters = OSSL_PARAM_BLD_to_param(builder);
    require(EVP_PKEY_fromdata_init(context) == 1 &&
            EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, parameters) == 1);
    OSSL_PARAM_free(parameters);
    BN_free(number);
    OSSL_PARAM_BLD_free(builder);
    EVP_PKEY_CTX_free(context);
    return key;
}

static void prepare_peer(const struct subject *subject)
{
    if (peer && EVP_PKEY_is_a(peer, subject->algorithm))
        return;
    EVP_PKEY_free(peer);
    if (strcmp(subject->algorithm, "EC") == 0)
        peer = EVP_PKEY_Q_keygen(library.context, NULL, "EC", "P-256");
    else if (strcmp(subject->algorithm, "RSA") == 0)
        peer = EVP_PKEY_Q_keygen(library.context, NULL, "RSA", (size_t)2048);
    else
        peer = EVP_PKEY_Q_keygen(library.context, NULL, subject->algorithm);
    require(peer);
}

/* For an operation whose key stays, and whose input is what varies. */
static void prepare_input(const struct subject *subject, struct input *input)
{
    prepare_peer(subject);
    prepare_secret(subject, input);
}

static void prepare_key(const struct subject *subject, struct input *input)
{
    prepare_input(subject, input);
    if (strcmp(subject->algorithm, "EC") == 0)
        input->key = make_p256_key(input->bytes);
    else
        input->key =
            EVP_PKEY_new_raw_private_key_ex(library.context, subject->algorithm, NULL, input->bytes, SECRET_SIZE);
    require(input->key);
}

static void sign_ed25519(const struct subject *subject, struct input *input)
{
    struct secret_key secret;

    memcpy(secret.bytes, input->bytes, SECRET_SIZE);
    leak_weight(subject, input);
    require(signature_make(&secret, BYTES_OF(MESSAGE), output));
}

/* With a key of the input's own, the digest is fixed. Otherwise the input is the digest. */
static void sign(const struct subject *subject, struct input *input)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library.context, input->key ? input->key : peer, NULL);
    size_t size = sizeof output;

    leak_weight(subject, input);
    require(EVP_PKEY_sign_init(context) == 1);
    require(EVP_PKEY_sign(context, output, &size, input->key ? zeroes : input->bytes, SECRET_SIZE) == 1);
    EVP_PKEY_CTX_free(context);
}

static void agree(const struct subject *subject, struct input *input)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library.context, input->key, NULL);
    size_t size = sizeof output;

    leak_weight(subject, input);
    require(EVP_PKEY_derive_init(context) == 1 && EVP_PKEY_derive_set_peer_ex(context, peer, false) == 1);
    require(EVP_PKEY_derive(context, output, &size) == 1);
    EVP_PKEY_CTX_free(context);
}

static void encapsulate(const struct subject *subject, struct input *input)
{
    OSSL_PARAM seed[] = {OSSL_PARAM_octet_string(OSSL_KEM_PARAM_IKME, input->bytes, SECRET_SIZE), OSSL_PARAM_END};
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(library.context, peer, NULL);
    uint8_t shared[SECRET_SIZE];
    size_t shared_size = sizeof shared;
    size_t size = sizeof output;

    leak_weight(subject, input);
    require(EVP_PKEY_encapsulate_init(context, seed) == 1);
    require(EVP_PKEY_encapsulate(context, output, &size, shared, &shared_size) == 1);
    EVP_PKEY_CTX_free(context);
}

const struct subject subjects[] = {
    {"password", 2000, prepare_password, check_password, NULL, 0},
    {"AES-GCM tag", 2000, prepare_record, open_record, "AES-128-GCM", 0},
    {"Poly1305 tag", 2000, prepare_record, open_record, "ChaCha20-Poly1305", 0},
    {"Ed25519 signing", 80, prepare_secret, sign_ed25519, NULL, 256},
    {"P-256 signing", 80, prepare_key, sign, "EC", 256},
    {"RSA-2048 signing", 120, prepare_input, sign, "RSA", 2048},
    {"X25519 agreement", 80, prepare_key, agree, "X25519", 256},
    {"P-256 agreement", 80, prepare_key, agree, "EC", 256},
    {"ML-KEM-768 agreement", 80, prepare_input, encapsulate, "ML-KEM-768", 256},
};

const size_t subject_count = ARRAY_SIZE(subjects);
