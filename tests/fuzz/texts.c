/* What people write, and the tool reads. */
#include "base/base64.h"
#include "base/json.h"
#include "base/json_reader.h"
#include "config/config.h"
#include "image/minisign.h"
#include "image/mosquitto.h"
#include "image/pack.h"
#include "image/pem.h"
#include "image/toml.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/tls/pki.h"

#define NOW_S 1800000000

/* Each part of a sound document is one too. */
static void walk_json(struct json value)
{
    struct json_items items = json_items_of(value);
    struct writer text = fuzz_writer(value.text.size);
    struct json again;
    uint64_t natural;
    int64_t whole;

    require(json_parse(value.text, &again, NULL) && again.type == value.type && again.text.size == value.text.size);
    require(json_read_string(value, &text) == (value.type == JSON_STRING));
    if (json_read_unsigned(value, INT64_MAX, &natural))
        require(json_read_signed(value, &whole) && (uint64_t)whole == natural);
    for (struct json key, member; json_next(&items, &key, &member);) {
        if (value.type == JSON_OBJECT)
            walk_json(key);
        walk_json(member);
    }
    json_is(json_member(value, "a"), "b");
}

static bool run_json(struct bytes input)
{
    struct writer quoted = fuzz_writer(6 * input.size + 2);
    struct json_error error;
    struct json value;

    json_bytes(&quoted, NULL, input);
    require(!quoted.failed && json_parse(writer_bytes(&quoted), &value, NULL));
    if (!json_parse(input, &value, &error)) {
        require(error.offset <= input.size && error.cause);
        return false;
    }
    walk_json(value);
    return true;
}

static void sow_json(void)
{
    fuzz_seed(BYTES_OF("{\"a\":\"b\",\"c\":[1,-2.5e+3,true,false,null,{}],\"\\u0061\":9223372036854775807}"));
    fuzz_seed(BYTES_OF(" [\"\\ud83d\\ude00\\n\\\\\\u0000\xc3\xa9\", -9223372036854775808, [[[]]]]\n"));
}

FUZZ_TARGET(json, sow_json, run_json, 3000)

static void walk_toml(const struct toml_value *value)
{
    size_t count = 0;

    require(value->depth <= TOML_DEPTH_MAX + 1);
    require(value->type != TOML_STRING || value->text.data[value->text.size] == '\0');
    for (const struct toml_value *member = value->first; member; member = member->next, count++) {
        require(value->type != TOML_TABLE || toml_find(value, member->key) == member);
        walk_toml(member);
    }
    require(count == value->count);
}

static bool run_toml(struct bytes input)
{
    struct toml_error error;
    const struct toml_value *root = toml_parse(&fuzz_arena, input, &error);

    if (root)
        walk_toml(root);
    else
        require(error.line <= input.size + 1 && error.cause && error.remedy);
    return root;
}

static void sow_toml(void)
{
    fuzz_seed(BYTES_OF("a.'b'.\"c\\u00e9\" = [1_000, -0.5e3, inf, 0xff, 0o7, 0b1, true, {x.y = 1}] # z\r\n[t.u]\n"));
    fuzz_seed(BYTES_OF("[[r]]\ns = \"\"\"\n a\\\n b\\t\\U0001F600\"\"\"\"\n[r.q]\nl = '''x'''\n[[r]]\n"
                       "d = [2024-02-29T07:32:00.5+01:00, 1979-05-27, 07:32:00]\n"));
}

FUZZ_TARGET(toml, sow_toml, run_toml, 3000)

static struct test_pki *pki;
static const struct test_certificate *authority;
static const struct test_certificate *server;

static void open_pack(void)
{
    pki = test_pki_create(1, NOW_S);
    authority = TEST_ISSUE(pki, .usage = TEST_USAGE_CA, .name = "ca");
    server = TEST_ISSUE(pki, .issuer = authority, .usage = TEST_USAGE_SERVER, .name = "server");
}

static void close_pack(void)
{
    test_pki_destroy(pki);
}

static const char *read_key_file(struct input *input, const char *path, struct bytes *contents)
{
    struct bytes der = path[0] == 'a' ? authority->der : path[0] == 'k' ? server->key : server->der;

    *contents = pem_encode(input->arena, path[0] == 'k' ? "PRIVATE KEY" : "CERTIFICATE", der);
    return strlen(path) == 1 ? NULL : "it is not there";
}

static void take_message(struct input *input, const struct input_message *message)
{
    (void)input;
    require(strlen(message->cause) > 0 && strlen(message->remedy) > 0);
}

/* What the tool packs, the broker takes. */
static bool run_pack(struct bytes text)
{
    struct input input = {read_key_file, NULL, take_message, &fuzz_arena, fuzz_fake.env.random, .unix_time_s = NOW_S};
    struct bytes blob = pack_configuration(&input, text);
    struct writer error = fuzz_writer(KIB);
    struct config *config;

    require((blob.size == 0) == (input.errors > 0));
    if (blob.size == 0)
        return false;
    config = config_decode(fuzz_fake.env.heap, blob, &error);
    require(config);
    config_free(fuzz_fake.env.heap, config);
    return true;
}

static void sow_pack(void)
{
    fuzz_seed(BYTES_OF("[tls]\ncert = 's'\nkey = 'k'\nclient_ca = ['a']\nport = 8884\n"
                       "[plain]\nenabled = true\nauth = 'ip'\nallow_from = ['10.0.0.0/8', 'fd00::/8']\n"
                       "[roles]\noperators = ['op-*']\n[network]\nmode = 'static'\naddress = '10.0.0.2/24'\n"
                       "[[user]]\nname = 'ann'\npassword_hash = '" FUZZ_HASH "'\n"
                       "[[acl]]\nwho = 'ip:10.1.0.0/16'\npublish = ['a/{id}/#']\ndeny = ['+/b']\n"));
}

FUZZ_TARGET(pack, sow_pack, run_pack, 1000, open_pack, close_pack)

static bool run_pem(struct bytes rest)
{
    struct pem_block block;
    bool has_block = false;

    for (size_t before = rest.size; pem_next(&fuzz_arena, &rest, &block) == PEM_BLOCK; before = rest.size) {
        struct bytes encoded = pem_encode(&fuzz_arena, "X", block.der);
        struct pem_block again;

        require(rest.size < before && pem_next(&fuzz_arena, &encoded, &again) == PEM_BLOCK);
        assert_bytes_equal(again.der, block.der);
        has_block = true;
    }
    return has_block;
}

static void sow_pem(void)
{
    fuzz_seed(BYTES_OF("text\n-----BEGIN A-----\r\nYWJj\r\nZA==\r\n-----END A-----\n-----BEGIN B C-----\n"
                       "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0011\n\nYWI=\n-----END B C-----"));
}

FUZZ_TARGET(pem, sow_pem, run_pem, 2000)

/* Named "0" and so on. */
static struct bytes mosquitto_files[4];

static const char *locate(struct mosquitto_host *host, const char *written)
{
    return (const char *)arena_copy(host->arena, bytes_from_string(written)).data;
}

static const char *read_numbered(struct mosquitto_host *host, const char *path, struct bytes *contents)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t number = (size_t)(name[0] - '0');

    (void)host;
    if (number >= ARRAY_SIZE(mosquitto_files))
        return "it is not there";
    *contents = mosquitto_files[number];
    return NULL;
}

static const char *list_folder(struct mosquitto_host *host, const char *path, const char ***names, size_t *count)
{
    const char *const listing[] = {"1.conf", "9abcdef0.0"};

    (void)host;
    (void)path;
    *names = (const char **)fuzz_copy(BYTES(listing, sizeof listing));
    *count = ARRAY_SIZE(listing);
    return NULL;
}

static bool run_mosquitto(struct bytes input)
{
    struct mosquitto_host host = {locate, read_numbered, list_folder, .arena = &fuzz_arena};
    struct mosquitto_result result;
    struct toml_error error;
    size_t errors = 0;

    for (size_t i = 0; i < ARRAY_SIZE(mosquitto_files); i++)
        mosquitto_files[i] = fuzz_take_part(&input);
    result = mosquitto_import(&host, "0");
    for (const struct mosquitto_note *note = result.notes; note; note = note->next)
        errors += note->is_error;
    require(errors > 0 ? result.configuration.size == 0 : !!toml_parse(&fuzz_arena, result.configuration, &error));
    return errors == 0;
}

static void sow_mosquitto(void)
{
    fuzz_seed(BYTES_OF("per_listener_settings false\nacl_file 3\npassword_file 2\nlistener 1883 10.0.0.1\n"
                       "allow_anonymous true\nmax_queued_messages 7\npersistent_client_expiration 2d\ninclude_dir d\n"
                       "listener 9001\nprotocol websockets\n" NEXT
                       "listener 8883\ncapath d\ncertfile c\nkeyfile k\nrequire_certificate true\n" NEXT
                       "ann:" FUZZ_HASH "\n" NEXT
                       "topic read $SYS/#\nuser ann\ntopic a/+\ntopic deny a/b\npattern write %u/%c/#\n"));
}

FUZZ_TARGET(mosquitto, sow_mosquitto, run_mosquitto, 1000)

#define SIGNED_FILE "a release"
#define COMMENT     "its name"

static void write_encoded(struct writer *out, struct bytes tag, struct bytes value)
{
    struct writer joined = fuzz_writer(tag.size + value.size);

    write_bytes(&joined, tag);
    write_bytes(&joined, value);
    write_base64(out, writer_bytes(&joined));
    write_u8(out, '\n');
}

static bool run_minisign(struct bytes input)
{
    struct writer error = fuzz_writer(KIB);
    struct minisign_signature signature;
    struct minisign_key key;
    bool holds = minisign_parse_key(fuzz_take_part(&input), &key, &error) &&
                 minisign_parse_signature(fuzz_take_part(&input), &signature, &error) &&
                 minisign_verify(&key, &signature, input, &error);

    require(holds == (error.size == 0));
    return holds;
}

static void sow_minisign(void)
{
    struct writer out = fuzz_writer(KIB);
    uint8_t signed_comment[SIGNATURE_SIZE + sizeof COMMENT - 1];
    uint8_t second[SIGNATURE_SIZE];
    struct secret_key secret;
    struct public_key key;

    random_fill(fuzz_fake.env.random, &secret, sizeof secret);
    bytes_copy(signed_comment + SIGNATURE_SIZE, BYTES_OF(COMMENT));
    require(signature_public_key(&secret, &key) && signature_make(&secret, BYTES_OF(SIGNED_FILE), signed_comment) &&
            signature_make(&secret, BYTES(signed_comment, sizeof signed_comment), second));

    write_format(&out, "untrusted comment: a key\n");
    write_encoded(&out, BYTES_OF("Ed12345678"), BYTES(key.bytes, sizeof key.bytes));
    write_bytes(&out, BYTES_OF(NEXT "untrusted comment: a signature\n"));
    write_encoded(&out, BYTES_OF("Ed12345678"), BYTES(signed_comment, SIGNATURE_SIZE));
    write_format(&out, "trusted comment: " COMMENT "\n");
    write_encoded(&out, NO_BYTES, BYTES(second, sizeof second));
    write_bytes(&out, BYTES_OF(NEXT SIGNED_FILE));
    fuzz_seed(writer_bytes(&out));
}

FUZZ_TARGET(minisign, sow_minisign, run_minisign, 2000)
