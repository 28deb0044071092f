/* The code that no node runs, called directly. */
#include <openssl/pkcs7.h>
#include <openssl/x509.h>

#include "config/envelope.h"
#include "crypto/drbg.h"
#include "crypto/pki.h"
#include "diag/crypto_speed.h"
#include "diag/disk_speed.h"
#include "diag/sanity.h"
#include "draw/png.h"
#include "install/install.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/install/kits.h"
#include "tests/unit/support/test.h"

#define SIDE 16

static struct fake_env fake;
static struct model_disk model;
static struct store_host host = {.env = &fake.env, .disk = &model.disk};
static char problem[LOG_LINE_MAX];

static struct instant read_clock(struct stopwatch *stopwatch __attribute__((unused)))
{
    fake_env_advance_ms(&fake, 20);
    return fake.env.now;
}

static struct stopwatch stopwatch = {read_clock};

static bool draw_random_numbers(void)
{
    static struct diag_entropy entropy;
    struct drbg *drbg = drbg_create(fake.env.heap, (uint8_t[DRBG_SEED_SIZE]){1});
    bool went_well;

    entropy = (struct diag_entropy){0};
    went_well = drbg && diag_test_generator(&entropy, fake.env.heap, drbg_random(drbg));
    if (drbg)
        drbg_destroy(drbg);
    return went_well;
}

static bool write_a_picture(void)
{
    static uint32_t pixels[SIDE * SIDE];
    static uint8_t file[4 * KIB];
    struct writer out = writer_of(file, sizeof file);

    return png_write(&(struct canvas){pixels, SIDE, SIDE, SIDE}, fake.env.heap, &out);
}

static bool read_as_pkcs7(struct pki *pki, struct bytes der)
{
    X509 *certificate = d2i_X509(NULL, &der.data, (long)der.size);
    PKCS7 *bundle = PKCS7_new();
    struct pki_item *items = NULL;
    uint8_t *encoded = NULL;
    enum pki_result result;
    int size;

    require(PKCS7_set_type(bundle, NID_pkcs7_signed) && PKCS7_content_new(bundle, NID_pkcs7_data) &&
            PKCS7_add_certificate(bundle, certificate));
    size = i2d_PKCS7(bundle, &encoded);
    require(size > 0);
    result = pki_read(pki, BYTES(encoded, (size_t)size), NULL, &items);
    OPENSSL_free(encoded);
    PKCS7_free(bundle);
    X509_free(certificate);
    return result == PKI_READ;
}

static bool use_pki(struct pki *pki)
{
    static const char *const hosts[] = {"broker.test", "10.0.0.1"};
    struct pki_request request = {.common_name = BYTES_OF("name"), .not_after_s = 1000};
    struct pki_credential ca;
    struct pki_credential server;
    struct pki_item *items = NULL;

    if (!pki_make_credential(pki, &request, &ca))
        return false;
    request.purpose = PKI_FOR_SERVER;
    request.hosts = hosts;
    request.host_count = ARRAY_SIZE(hosts);
    request.issuer = &ca;
    return pki_make_credential(pki, &request, &server) && pki_make_crl(pki, &ca, server.certificate, 0, 1000) &&
           pki_read(pki, server.key->der, NULL, &items) == PKI_READ &&
           pki_read(pki, server.certificate->der, NULL, &items) == PKI_READ &&
           read_as_pkcs7(pki, server.certificate->der) &&
           pki_read_traditional(pki, server.key->der, BYTES_OF("AES-128-CBC,00000000000000000000000000000000"), NULL,
                                &items) == PKI_LOCKED;
}

static bool make_certificates(void)
{
    struct arena arena = {.heap = fake.env.heap};
    struct pki *pki = pki_open(&arena, fake.env.random);
    bool went_well = pki && use_pki(pki);

    if (pki)
        pki_close(pki);
    arena_clear(&arena);
    return went_well;
}

static bool sign_a_configuration(void)
{
    struct arena arena = {.heap = fake.env.heap};
    struct writer error = writer_of(problem, sizeof problem);
    struct bytes blob = test_blob_make(&arena, 1001);
    struct envelope envelope;
    bool went_well =
        envelope_open(blob, &envelope, &error) && envelope_sign(&arena, &envelope, &(struct secret_key){{1}}).size > 0;

    arena_clear(&arena);
    return went_well;
}

static bool measure_handshakes(void)
{
    static struct diag_crypto result;

    result = (struct diag_crypto){0};
    diag_measure_crypto(&result, &fake.env, &stopwatch, 0);
    return result.problem[0] == '\0';
}

static bool measure_a_disk(void)
{
    static struct diag_disk result;

    result = (struct diag_disk){0};
    model_disk_clear(&model);
    model_disk_init(&model, 12 * MIB, 512, 512);
    diag_measure_reads(&result, &fake.env, &stopwatch, &model.disk);
    diag_measure_writes(&result, &fake.env, &stopwatch, &model.disk);
    return result.reads.problem[0] == '\0' && result.writes.problem[0] == '\0';
}

static bool format_a_disk(void)
{
    struct writer error = writer_of(problem, sizeof problem);

    model_disk_clear(&model);
    model_disk_init(&model, STORE_DISK_SIZE_MIN, 4096, 4096);
    return store_format(&host, STORE_TELEMETRY_SHARES_DEFAULT, &error);
}

static bool install_on(struct volume *volume)
{
    struct arena arena = {.heap = fake.env.heap};
    struct kit kit = test_kit_make(1);
    struct delivery delivery = {&kit, .blob = test_blob_make(&arena, 1001)};
    struct installation installation;
    bool went_well = install_open(&installation, volume) && !arena.failed && install_check(&installation, &delivery) &&
                     install_write(&installation, &delivery);

    config_free(fake.env.heap, delivery.config);
    install_close(&installation);
    arena_clear(&arena);
    return went_well;
}

static bool install_and_import(void)
{
    struct telemetry record = {.topic = BYTES_OF("t"), .payload_size = 1, .part = BYTES_OF("x")};
    struct writer error = writer_of(problem, sizeof problem);
    struct store *store = store_open(&host, STORE_READ_WRITE, &error);
    bool went_well = store && install_on(store_volume(store)) && store_append_telemetry(store, &record, &error) &&
                     store_flush_telemetry(store, &error);

    if (store)
        store_close(store);
    return went_well;
}

TEST(tools)
{
    fake_env_init(&fake, 1);
    sweep_steps(&fake.heap, STEPS(STEP(draw_random_numbers), STEP(write_a_picture), STEP(make_certificates),
                                  STEP(sign_a_configuration), STEP(measure_handshakes), STEP(measure_a_disk),
                                  STEP(format_a_disk), STEP(install_and_import)));
    model_disk_clear(&model);
}
