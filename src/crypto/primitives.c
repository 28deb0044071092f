#include "crypto/primitives.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/param_build.h>
#include <openssl/x509.h>

#include "crypto/aead.h"
#include "crypto/library.h"

#define SIGNED_SIZE 130 /* a CertificateVerify's content (RFC 8446, 4.4.3) */
#define SECRET_SIZE 32
#define RECORD_SIZE KIB
#define OUTPUT_MAX  (2 * KIB)

/* Finding RSA primes takes no bounded time, so the two largest below 2^1024 serve. Such a key protects nothing, and
 * takes as long to use as any other. */
#define RSA_PRIME_BITS 1024
#define RSA_P_DEFICIT  105
#define RSA_Q_DEFICIT  179
#define RSA_EXPONENT   65537

struct primitive {
    const char *name;
    bool (*prepare)(struct primitives *primitives);
    bool (*run)(struct primitives *primitives);
    const char *algorithm;
    const char *curve;
    const char *digest;
};

struct primitives {
    struct env *env;
    struct crypto_library library;
    struct bytes certificate;
    const struct primitive *chosen;
    EVP_PKEY *key;
    EVP_PKEY *peer;
    EVP_CIPHER_CTX *cipher;
    EVP_KDF *derivation;
    size_t output_size;
    uint8_t input[SIGNED_SIZE];
    uint8_t output[OUTPUT_MAX];
};

static EVP_PKEY *generate(struct primitives *self)
{
    const struct primitive *chosen = self->chosen;

    if (chosen->curve)
        return EVP_PKEY_Q_keygen(self->library.context, NULL, chosen->algorithm, chosen->curve);
    return EVP_PKEY_Q_keygen(self->library.context, NULL, chosen->algorithm);
}

static bool make_keys(struct primitives *self)
{
    self->key = generate(self);
    self->peer = generate(self);
    return self->key && self->peer;
}

static bool make_prime(BIGNUM *prime, BN_ULONG deficit)
{
    return BN_set_bit(prime, RSA_PRIME_BITS) && BN_sub_word(prime, deficit);
}

static bool push(OSSL_PARAM_BLD *builder, const char *name, const BIGNUM *number)
{
    return number && OSSL_PARAM_BLD_push_BN(builder, name, number);
}

/* RFC 8017, 3.2. The numbers are the context's. */
static bool describe_rsa_key(OSSL_PARAM_BLD *builder, BN_CTX *numbers)
{
    BIGNUM *p = BN_CTX_get(numbers);
    BIGNUM *q = BN_CTX_get(numbers);
    BIGNUM *p_less_one = BN_CTX_get(numbers);
    BIGNUM *q_less_one = BN_CTX_get(numbers);
    BIGNUM *n = BN_CTX_get(numbers);
    BIGNUM *e = BN_CTX_get(numbers);
    BIGNUM *d = BN_CTX_get(numbers);
    BIGNUM *coefficient = BN_CTX_get(numbers);
    BIGNUM *totient = BN_CTX_get(numbers);
    BIGNUM *d_p = BN_CTX_get(numbers);
    BIGNUM *d_q = BN_CTX_get(numbers);

    return d_q && make_prime(p, RSA_P_DEFICIT) && make_prime(q, RSA_Q_DEFICIT) &&
           make_prime(p_less_one, RSA_P_DEFICIT + 1) && make_prime(q_less_one, RSA_Q_DEFICIT + 1) &&
           BN_set_word(e, RSA_EXPONENT) && BN_mul(n, p, q, numbers) &&
           BN_mul(totient, p_less_one, q_less_one, numbers) && push(builder, OSSL_PKEY_PARAM_RSA_N, n) &&
           push(builder, OSSL_PKEY_PARAM_RSA_E, e) && push(builder, OSSL_PKEY_PARAM_RSA_FACTOR1, p) &&
           push(builder, OSSL_PKEY_PARAM_RSA_FACTOR2, q) &&
           push(builder, OSSL_PKEY_PARAM_RSA_D, BN_mod_inverse(d, e, totient, numbers)) &&
           push(builder, OSSL_PKEY_PARAM_RSA_EXPONENT1, BN_mod_inverse(d_p, e, p_less_one, numbers)) &&
           push(builder, OSSL_PKEY_PARAM_RSA_EXPONENT2, BN_mod_inverse(d_q, e, q_less_one, numbers)) &&
           push(builder, OSSL_PKEY_PARAM_RSA_COEFFICIENT1, BN_mod_inverse(coefficient, q, p, numbers));
}

static bool make_rsa_key(struct primitives *self)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(self->library.context, "RSA", NULL);
    BN_CTX *numbers = BN_CTX_new_ex(self->library.context);
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    OSSL_PARAM *parameters = NULL;

    if (context && numbers && builder) {
        BN_CTX_start(numbers);
        parameters = describe_rsa_key(builder, numbers) ? OSSL_PARAM_BLD_to_param(builder) : NULL;
        BN_CTX_end(numbers);
    }
    if (parameters && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &self->key, EVP_PKEY_KEYPAIR, parameters);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    BN_CTX_free(numbers);
    EVP_PKEY_CTX_free(context);
    return self->key != NULL;
}

/* A fresh key, and the secret that it shares with the peer's. */
static bool exchange(struct primitives *self)
{
    EVP_PKEY *key = generate(self);
    EVP_PKEY_CTX *context = key ? EVP_PKEY_CTX_new_from_pkey(self->library.context, key, NULL) : NULL;
    size_t size = sizeof self->output;
    bool done = context && EVP_PKEY_derive_init(context) == 1 && EVP_PKEY_derive_set_peer(context, self->peer) == 1 &&
                EVP_PKEY_derive(context, self->output, &size) == 1;

    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(key);
    return done;
}

static bool encapsulate(struct primitives *self)
{
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(self->library.context, self->peer, NULL);
    uint8_t secret[SECRET_SIZE];
    size_t secret_size = sizeof secret;
    size_t size = sizeof self->output;
    bool done = context && EVP_PKEY_encapsulate_init(context, NULL) == 1 &&
                EVP_PKEY_encapsulate(context, self->output, &size, secret, &secret_size) == 1;

    EVP_PKEY_CTX_free(context);
    return done;
}

static bool sign(struct primitives *self)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done;

    self->output_size = sizeof self->output;
    done =
        context &&
        EVP_DigestSignInit_ex(context, NULL, self->chosen->digest, self->library.context, NULL, self->key, NULL) == 1 &&
        EVP_DigestSign(context, self->output, &self->output_size, self->input, sizeof self->input) == 1;
    EVP_MD_CTX_free(context);
    return done;
}

static bool verify(struct primitives *self)
{
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done = context &&
                EVP_DigestVerifyInit_ex(context, NULL, self->chosen->digest, self->library.context, NULL, self->key,
                                        NULL) == 1 &&
                EVP_DigestVerify(context, self->output, self->output_size, self->input, sizeof self->input) == 1;

    EVP_MD_CTX_free(context);
    return done;
}

static bool make_signature(struct primitives *self)
{
    return (strcmp(self->chosen->algorithm, "RSA") == 0 ? make_rsa_key(self) : make_keys(self)) && sign(self);
}

static bool have_certificate(struct primitives *self)
{
    return self->certificate.size > 0;
}

static bool decode_certificate(struct primitives *self)
{
    X509 *certificate = X509_new_ex(self->library.context, NULL);
    struct bytes der = self->certificate;
    bool done = certificate && d2i_X509(&certificate, &der.data, (long)der.size) && X509_get0_pubkey(certificate);

    X509_free(certificate);
    return done;
}

static bool fetch_derivation(struct primitives *self)
{
    self->derivation = EVP_KDF_fetch(self->library.context, self->chosen->algorithm, NULL);
    return self->derivation != NULL;
}

static bool derive(struct primitives *self)
{
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST, (char *)self->chosen->digest, 0),
        OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, self->input, SECRET_SIZE),
        OSSL_PARAM_END,
    };
    EVP_KDF_CTX *context = EVP_KDF_CTX_new(self->derivation);
    bool done = context && EVP_KDF_derive(context, self->output, SECRET_SIZE, parameters) == 1;

    EVP_KDF_CTX_free(context);
    return done;
}

static bool set_cipher(struct primitives *self)
{
    EVP_CIPHER *cipher = EVP_CIPHER_fetch(self->library.context, self->chosen->algorithm, NULL);
    bool done;

    self->cipher = EVP_CIPHER_CTX_new();
    done = cipher && self->cipher && aead_set_key(self->cipher, cipher, self->input);
    EVP_CIPHER_free(cipher);
    return done;
}

static bool seal(struct primitives *self)
{
    return aead_seal(self->cipher, self->input, BYTES(self->input, 5), self->output, RECORD_SIZE);
}

static const struct primitive table[] = {
    {"X25519 exchange", make_keys, exchange, .algorithm = "X25519"},
    {"P-256 exchange", make_keys, exchange, .algorithm = "EC", .curve = "P-256"},
    {"ML-KEM-768 encap.", make_keys, encapsulate, .algorithm = "ML-KEM-768"},
    {"P-256 sign", make_signature, sign, .algorithm = "EC", .curve = "P-256", .digest = "SHA256"},
    {"P-256 verify", make_signature, verify, .algorithm = "EC", .curve = "P-256", .digest = "SHA256"},
    {"Ed25519 sign", make_signature, sign, .algorithm = "ED25519"},
    {"Ed25519 verify", make_signature, verify, .algorithm = "ED25519"},
    {"RSA-2048 sign", make_signature, sign, .algorithm = "RSA", .digest = "SHA256"},
    {"RSA-2048 verify", make_signature, verify, .algorithm = "RSA", .digest = "SHA256"},
    {"X.509 decode", have_certificate, decode_certificate, .algorithm = NULL},
    {"HKDF-SHA-256", fetch_derivation, derive, .algorithm = "HKDF", .digest = "SHA256"},
    {"AES-128-GCM 1 KiB", set_cipher, seal, .algorithm = "AES-128-GCM"},
    {"ChaCha20 1 KiB", set_cipher, seal, .algorithm = "ChaCha20-Poly1305"},
};

size_t primitives_count(void)
{
    return ARRAY_SIZE(table);
}

const char *primitives_name(size_t index)
{
    return table[index].name;
}

struct primitives *primitives_open(struct env *env, struct bytes certificate)
{
    struct primitives *primitives = HEAP_NEW(env->heap, struct primitives);

    if (!primitives || !crypto_library_open(&primitives->library, env->random)) {
        heap_free(env->heap, primitives);
        return NULL;
    }
    primitives->env = env;
    primitives->certificate = certificate;
    random_fill(env->random, primitives->input, sizeof primitives->input);
    return primitives;
}

static void forget_chosen(struct primitives *self)
{
    EVP_PKEY_free(self->key);
    EVP_PKEY_free(self->peer);
    EVP_CIPHER_CTX_free(self->cipher);
    EVP_KDF_free(self->derivation);
    self->key = self->peer = NULL;
    self->cipher = NULL;
    self->derivation = NULL;
    ERR_clear_error();
}

void primitives_close(struct primitives *primitives)
{
    if (!primitives)
        return;
    forget_chosen(primitives);
    crypto_library_close(&primitives->library);
    heap_free(primitives->env->heap, primitives);
}

bool primitives_choose(struct primitives *primitives, size_t index)
{
    forget_chosen(primitives);
    primitives->chosen = &table[index];
    return table[index].prepare(primitives);
}

bool primitives_run(struct primitives *primitives)
{
    return primitives->chosen->run(primitives);
}
