/* The blob, the access state that may hold one, and the ISO that carries one. */
#include "config/access_state.h"
#include "config/envelope.h"
#include "image/iso.h"
#include "kit/variables.h"
#include "tests/fuzz/fuzz.h"

void fuzz_mend_blob(uint8_t *blob, size_t size)
{
    struct reader in = reader_of(bytes_after(BYTES(blob, size), CONFIG_HEADER_SIZE - sizeof(uint32_t)));
    size_t covered = CONFIG_HEADER_SIZE + read_prefixed32(&in).size;

    if (in.left >= CONFIG_FINGERPRINT_SIZE)
        require(digest_sha256(BYTES(blob, covered), blob + covered));
}

static struct config least_config(void)
{
    static const struct bytes stand_in = {(const uint8_t *)"?", 1};
    struct config config;

    config_set_defaults(&config);
    config.tls.cert = config.tls.client_ca = (struct bytes_list){&stand_in, 1};
    config.tls.key = stand_in;
    return config;
}

static struct bytes sample_blob(void)
{
    struct config config = least_config();
    struct config_user user = {BYTES_OF("ann"), BYTES_OF(FUZZ_HASH), ROLE_SERVICE};
    struct bytes filter = BYTES_OF("a/{id}/+/#");
    struct config_acl_rule rule = {.subscribe = {&filter, 1}};

    require(prefix_parse(BYTES_OF("10.0.0.2/8"), &config.network.address));
    require(config_parse_who(BYTES_OF("cert:a*"), &rule.who));
    config.network.gateway = address_from_ipv4(0x0a000001);
    config.plain = (struct config_plain){true, 1884, {&config.network.address, 1}, .auth = PLAIN_AUTH_IP};
    config.acl = (struct config_acl_list){&rule, 1};
    config.user = (struct config_user_list){&user, 1};
    return config_encode(&fuzz_arena, &config);
}

/* A configuration has exactly one blob. */
static bool run_blob(struct bytes input)
{
    uint8_t *blob = fuzz_copy(input);
    struct writer error = fuzz_writer(KIB);
    struct envelope envelope;
    struct config *config;

    fuzz_mend_blob(blob, input.size);
    config = config_decode(fuzz_fake.env.heap, BYTES(blob, input.size), &error);
    require(!config == (error.size > 0));
    if (!config)
        return false;
    require(envelope_open(BYTES(blob, input.size), &envelope, &error));
    require(bytes_start_with(config_encode(&fuzz_arena, config), envelope.content));
    config_free(fuzz_fake.env.heap, config);
    return true;
}

static void sow_blob(void)
{
    struct writer error = fuzz_writer(KIB);
    struct envelope envelope;
    struct secret_key key;

    random_fill(fuzz_fake.env.random, &key, sizeof key);
    require(envelope_open(sample_blob(), &envelope, &error));
    fuzz_seed(envelope.blob);
    fuzz_seed(envelope_sign(&fuzz_arena, &envelope, &key));
}

FUZZ_TARGET(blob, sow_blob, run_blob, 1500)

static bool run_access_state(struct bytes input)
{
    struct access_state state;
    struct bytes encoded;

    if (!access_state_decode(&fuzz_arena, input, &state))
        return false;
    encoded = access_state_encode(&fuzz_arena, &state);
    require(encoded.size == 0 || bytes_equal(encoded, input));
    digests_have(state.allowed, state.key.words[0]);
    return true;
}

static void sow_access_state(void)
{
    const struct access_entry entries[] = {
        {ACCESS_REVOKED_NAME, 1, .name = BYTES_OF("lamp")},
        {ACCESS_ACCOUNT, 2, 3, REALM_LOGIN, BYTES_OF("ann"), 4, BYTES_OF(FUZZ_HASH), ROLE_SERVICE},
    };
    struct access_state state = {
        .image = BYTES_OF("a fingerprint, which has 32 byte"),
        .blob = BYTES_OF("a blob"),
        .entries = {entries, ARRAY_SIZE(entries)},
        .allowed = digests_of(&fuzz_arena, (const uint64_t[]){5, 6, 7}, 3),
    };

    fuzz_seed(access_state_encode(&fuzz_arena, &state));
}

FUZZ_TARGET(access_state, sow_access_state, run_access_state, 2000)

/* An ISO is mostly zeros, so the input has only the parts that are read: the end of the MBR, the root's record, the
 * root directory, and then for each member of the kit its name and its contents. The headers and digests are made here,
 * and what follows a name's NUL goes over its header's size. */
#define SECTOR_SIZE    ((size_t)2048)
#define TAR_BLOCK_SIZE 512
#define TAR_SIZE_AT    124
#define ISO_SIZE       (32 * SECTOR_SIZE)

static void place(struct writer *iso, size_t offset, struct bytes bytes)
{
    iso->size = offset;
    write_bytes(iso, bytes_first(bytes, iso->capacity - offset));
}

static void write_tar_file(struct writer *out, struct bytes label, const char *suffix, struct bytes contents)
{
    uint8_t block[TAR_BLOCK_SIZE] = {[257] = 'u', 's', 't', 'a', 'r'};
    struct writer name = writer_of(block, TAR_SIZE_AT);
    struct bytes stem = bytes_split(&label, '\0');

    write_format(&name, "%.*s%s", BYTES_ARG(stem), suffix);
    for (size_t digit = 0; digit < 11; digit++)
        block[TAR_SIZE_AT + 10 - digit] = '0' + (contents.size >> 3 * digit & 7);
    if (suffix[0] == '\0')
        bytes_copy(block + TAR_SIZE_AT, bytes_first(label, sizeof block - TAR_SIZE_AT));
    write_bytes(out, BYTES(block, sizeof block));
    write_bytes(out, contents);
    write_zeros(out, ALIGN_UP(contents.size, TAR_BLOCK_SIZE) - contents.size);
}

static uint8_t *build_iso(struct bytes input)
{
    struct writer iso = fuzz_writer(ISO_SIZE);

    write_zeros(&iso, ISO_SIZE);
    place(&iso, 470, fuzz_take_part(&input));
    place(&iso, 16 * SECTOR_SIZE, BYTES_OF("\1CD001\1"));
    place(&iso, 16 * SECTOR_SIZE + 40, BYTES_OF("KEELMQ                          "));
    place(&iso, 16 * SECTOR_SIZE + 156, fuzz_take_part(&input));
    place(&iso, 17 * SECTOR_SIZE, fuzz_take_part(&input));
    for (iso.size = 18 * SECTOR_SIZE; input.size > 0 && !iso.failed;) {
        struct bytes label = fuzz_take_part(&input);
        struct bytes contents = fuzz_take_part(&input);
        struct writer line = fuzz_writer(KIB);
        uint8_t digest[SHA256_SIZE];

        require(digest_sha256(contents, digest));
        write_hex(&line, BYTES(digest, sizeof digest));
        write_format(&line, "  %.*s\n", BYTES_ARG(label));
        write_tar_file(&iso, label, "", contents);
        write_tar_file(&iso, label, ".sha256", writer_bytes(&line));
    }
    return iso.data;
}

/* An ISO that was configured has the blob, and the release that it had. */
static bool run_iso(struct bytes input)
{
    struct bytes before = BYTES(build_iso(input), ISO_SIZE);
    uint8_t *iso = fuzz_copy(before);
    struct config config = least_config();
    struct bytes blob = config_encode(&fuzz_arena, &config);
    struct writer error = fuzz_writer(KIB);
    struct kit old_kit;
    struct kit kit;

    if (!iso_configure(iso, ISO_SIZE, blob, &config, &error)) {
        require(error.size > 0);
        return false;
    }
    require(iso_open(before, &old_kit, &error) && iso_open(BYTES(iso, ISO_SIZE), &kit, &error));
    assert_bytes_equal(kit.config, blob);
    assert_bytes_equal(kit.release, old_kit.release);
    return true;
}

static void write_record(struct writer *out, uint32_t sector, uint32_t size, struct bytes name)
{
    write_le16(out, (uint16_t)(33 + name.size));
    write_le64(out, sector);
    write_le64(out, size);
    write_zeros(out, 14);
    write_u8(out, (uint8_t)name.size);
    write_bytes(out, name);
}

static void sow_iso(void)
{
    struct writer out = fuzz_writer(KIB);

    write_bytes(&out, BYTES_OF("\x7f\0\0\0\1\0\0\0" NEXT));
    write_record(&out, 17, SECTOR_SIZE, BYTES_OF("\0"));
    write_bytes(&out, BYTES_OF(NEXT));
    write_record(&out, 17, SECTOR_SIZE, BYTES_OF("\1"));
    write_record(&out, 18, 12 * SECTOR_SIZE, BYTES_OF("KEELMQ.TAR;1"));
    write_bytes(&out, BYTES_OF(NEXT "keys" NEXT "tls.cert\ntls.key\ntls.client_ca\n" NEXT "config" NEXT NEXT
                                    "settings" NEXT VARIABLES_SIGNATURE));
    write_format(&out, "id=%064d\n", 7);
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(iso, sow_iso, run_iso, 1000)
