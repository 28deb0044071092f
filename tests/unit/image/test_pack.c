#include "base/date.h"
#include "config/config.h"
#include "crypto/pki.h"
#include "image/pack.h"
#include "image/pem.h"
#include "tests/unit/support/fake_env.h"
#include "tests/unit/support/test.h"

/* Four lines. */
#define TLS(cert, key, ca) "[tls]\ncert = " cert "\nkey = " key "\nclient_ca = " ca "\n"
#define BASE               TLS("'server.pem'", "'server.key'", "'ca.pem'")
#define PLAIN              BASE "[plain]\nenabled = true\n"
#define RULE               BASE "[[acl]]\nwho = '*'\n"
#define HASH                                \
    "password_hash = '$6$c2FsdHNhbHRzYWx0$" \
    "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=='\n"

#define NOW_S 1800000000

static struct fake_env fake;
static struct fake_env keeper; /* its heap holds the files, and never fails */
static struct arena kept;
static char said[16 * KIB];
static struct writer messages;

static struct file {
    char path[32];
    struct bytes contents;
} files[32];
static size_t file_count;

static void add_file(const char *stem, const char *suffix, const char *label, const struct pki_item *item)
{
    struct writer path = writer_of(files[file_count].path, sizeof files[0].path);

    write_format(&path, "%s.%s", stem, suffix);
    files[file_count++].contents = pem_encode(&kept, label, item->der);
}

static struct pki_credential issue(struct pki *pki, const char *stem, enum pki_purpose purpose,
                                   const struct pki_credential *issuer, int from_day, int to_day)
{
    struct pki_request request = {purpose, bytes_from_string(strcmp(stem, "twin") == 0 ? "ca" : stem), .issuer = issuer,
                                  .not_before_s = NOW_S + (int64_t)from_day * SECONDS_PER_DAY,
                                  .not_after_s = NOW_S + (int64_t)to_day * SECONDS_PER_DAY};
    struct pki_credential made;

    require(pki_make_credential(pki, &request, &made));
    add_file(stem, "pem", "CERTIFICATE", made.certificate);
    add_file(stem, "key", "PRIVATE KEY", made.key);
    return made;
}

static void make_files(void)
{
    struct pki *pki;
    struct pki_credential ca;
    struct pki_credential twin;
    struct pki_credential upper;
    struct pki_credential lower;

    fake_env_init(&keeper, 1);
    kept.heap = keeper.env.heap;
    pki = pki_open(&kept, keeper.env.random);
    ca = issue(pki, "ca", PKI_FOR_AUTHORITY, NULL, -1, 100);
    twin = issue(pki, "twin", PKI_FOR_AUTHORITY, NULL, -1, 100);
    upper = issue(pki, "upper", PKI_FOR_AUTHORITY, &ca, -1, 100);
    lower = issue(pki, "lower", PKI_FOR_AUTHORITY, &upper, -1, 100);
    issue(pki, "deep", PKI_FOR_SERVER, &lower, -1, 100);
    issue(pki, "server", PKI_FOR_SERVER, &ca, -1, 100);
    issue(pki, "expired", PKI_FOR_SERVER, &ca, -9, -1);
    issue(pki, "early", PKI_FOR_SERVER, &ca, 1, 100);
    issue(pki, "ending", PKI_FOR_SERVER, &ca, -1, 5);
    add_file("ca", "crl", "X509 CRL",
             pki_make_crl(pki, &ca, issue(pki, "client", PKI_FOR_CLIENT, &ca, -1, 100).certificate, NOW_S, NOW_S + 1));
    add_file("stale", "crl", "X509 CRL", pki_make_crl(pki, &ca, NULL, NOW_S - 2, NOW_S - 1));
    add_file("twin", "crl", "X509 CRL", pki_make_crl(pki, &twin, NULL, NOW_S, NOW_S + 1));
    add_file("upper", "crl", "X509 CRL", pki_make_crl(pki, &upper, NULL, NOW_S, NOW_S + 1));
    pki_close(pki);
}

static const char *read_file(struct input *input, const char *path, struct bytes *contents)
{
    (void)input;
    for (size_t i = 0; i < file_count; i++) {
        *contents = files[i].contents;
        if (strcmp(files[i].path, path) == 0)
            return NULL;
    }
    return "it is not there";
}

static void report(struct input *input, const struct input_message *message)
{
    (void)input;
    assert_true(strlen(message->remedy) > 0);
    write_format(&messages, "%s%u: %s: %s %s\n", message->is_warning ? "warning " : "", message->place.line,
                 message->place.key, message->cause, message->remedy);
}

static struct bytes pack_failing(const char *text, size_t failing_allocation)
{
    struct arena arena = {.heap = &fake.heap.heap};
    struct input input = {read_file, NULL, report, &arena, &fake.random.random, .unix_time_s = NOW_S};
    struct bytes blob;

    if (file_count == 0)
        make_files();
    fake_env_init(&fake, 2);
    fake.heap.fail_in = failing_allocation;
    messages = writer_of(said, sizeof said);
    blob = arena_copy(&kept, pack_configuration(&input, bytes_from_string(text)));
    writer_string(&messages);
    assert_int_equal(blob.size == 0, input.errors > 0);
    arena_clear(&arena);
    assert_int_equal(fake.heap.blocks, 0);
    return blob;
}

static struct bytes pack(const char *text)
{
    return pack_failing(text, 0);
}

static struct bytes pack_cleanly(const char *text)
{
    struct bytes blob = pack(text);

    assert_string_equal(said, "");
    return blob;
}

/* `start` is how the only message starts, and `later` is somewhere in it. */
struct refusal {
    const char *text;
    const char *start;
    const char *later;
};

static void assert_messages(const struct refusal *cases, size_t count)
{
    for (const struct refusal *expected = cases; expected < cases + count; expected++) {
        bool is_packed = pack(expected->text).size > 0;

        if (strstr(said, expected->start) != said || !strstr(said, expected->later) ||
            strchr(said, '\n') != strrchr(said, '\n') || is_packed != (expected->start[0] == 'w'))
            fail_msg("%s\ngave: %s", expected->text, said);
    }
}

TEST(a_wrong_value_gets_its_line_key_cause_and_remedy)
{
    static const struct refusal cases[] = {
        {BASE "port = 65536", "5: tls.port: the number is out of range", "from 1 to 65535"},
        {BASE "port = -1", "5: tls.port: -1 is not allowed", "from 1 to 65535"},
        {BASE "port = 4294967297", "5: tls.port: 4294967297 is not allowed", "from 1 to 65535"},
        {BASE "port = '8883'", "5: tls.port: \"8883\" is not allowed", "without quotes"},
        {BASE "port = 88 83", "5: port: the line goes on", "one key a line"},
        {BASE "allow_tls12 = 1", "5: tls.allow_tls12:", "true or false"},
        {BASE "[log]\nlevel = 'loud'", "6: log.level:", "\"error\", \"warning\", \"info\" or \"debug\""},
        {BASE "[limits]\nmax_packet_bytes = 268435456", "6: limits.max_packet_bytes:", "to 268435455"},
        {BASE "[limits.plain]\nqueue_full = true", "6: limits.plain.queue_full:", "in quotes"},
        {BASE "[roles]\noperators = [\n'a',\n'']", "8: roles.operators: the text is empty", "1 to 255"},
        {BASE "[roles]\noperators = \"a\\u0000\"", "6: roles.operators:", "1 to 255"},
        {"plain = true\n" BASE, "1: plain: this must be a table", "single brackets"},
        {BASE "[user]\nname = 'a'", "5: user: a table is not allowed", "[[user]]"},
        {"\n[tls]\ncert = 'server.pem'\nkey = 'server.key'", "2: tls.client_ca: this key is required", "path"},
        {TLS("'server.pem'", "'server.key'", "[]"), "4: tls.client_ca: this key is required", "path"},
    };

    assert_messages(cases, ARRAY_SIZE(cases));
}

TEST(an_unknown_key_gets_the_nearest_known_one)
{
    static const struct refusal cases[] = {
        {BASE "prot = 1", "5: tls.prot: there is no such key", "mean tls.port?"},
        {BASE "keyfile = 'a'", "5: tls.keyfile:", "mean tls.key?"},
        {BASE "allow_from = []", "5: tls.allow_from:", "mean plain.allow_from? It goes under the header of plain."},
        {BASE "[plain]\nEnable = true", "6: plain.Enable:", "mean plain.enabled?"},
        {BASE "[websockets]\nport = 1", "5: websockets: there is no such table", "mean websocket?"},
        {BASE "[limits.devices]", "5: limits.devices:", "mean limits.device?"},
        {BASE "[[users]]", "5: users:", "mean user?"},
        {RULE "publsh = []", "7: acl.publsh:", "mean acl.publish?"},
        {"'tls.port' = 1\n" BASE, "1: \"tls.port\": there is no such key", "mean tls.port?"},
    };

    assert_messages(cases, ARRAY_SIZE(cases));
}

TEST(keys_are_checked_against_each_other)
{
    static const struct refusal cases[] = {
        {PLAIN, "5: plain.allow_from: plain.enabled opens", "List the networks"},
        {BASE "[websocket]\nenabled = true", "6: websocket.enabled: this opens", "under [plain]"},
        {PLAIN "allow_from = ['::1',\n'0.0.0.0/0']",
         "8: plain.allow_from: 0.0.0.0/0 opens the unencrypted port to the whole", "plain.allow_any_address = true"},
        {PLAIN "allow_from = ['0.0.0.0/1', '128.0.0.0/1']", "7: plain.allow_from: 0.0.0.0/1", "much of the internet"},
        {PLAIN "allow_from = ['1.0.0.0/8', '2.0.0.0/7', '4.0.0.0/7']", "7: plain.allow_from: 4.0.0.0/7, with", "much"},
        {PLAIN "allow_from = '::/0'", "7: plain.allow_from: ::/0", "whole internet"},
        {PLAIN "allow_from = '2000::/3'", "7: plain.allow_from: 2000::/3", "much of the internet"},
        {PLAIN "allow_from = '::ffff:0:0/96'", "7: plain.allow_from: 0.0.0.0/0", "whole internet"},
        {PLAIN "allow_from = '::1'\n[proxy]\nfrom = '0.0.0.0/0'", "9: proxy.from: 0.0.0.0/0 opens", "whole internet"},
        {PLAIN "allow_from = 'lan'", "7: plain.allow_from: \"lan\" is not allowed", "a network"},
        {PLAIN "allow_from = '::1'\nport = 8883", "8: plain.port: 8883 is also tls.port", "of its own"},
        {BASE "[network]\nmode = 'static'", "6: network.mode:", "Set network.address"},
        {BASE "[network]\ngateway = '10.0.0.1'", "6: network.gateway:", "no static address"},
        {BASE "[network]\naddress = 'fd00::1/64'", "6: network.address:", "other IP version"},
        {BASE "[network]\naddress = '224.0.0.1/24'", "6: network.address:", "no host"},
        {BASE "[network]\naddress = '192.0.2.7'", "6: network.address:", "and its prefix length"},
        {BASE "[network]\naddress6 = '2001:db8::7'", "6: network.address6:", "and its prefix length"},
        {BASE "[network]\nipv6 = false\ngateway6 = 'fe80::1'", "6: network.ipv6:", "IPv6 is off"},
        {BASE "[network]\nmtu = 1000", "6: network.mtu:", "at least 1280"},
        {BASE "second_key = 'deep.key'", "1: tls.second_cert:", "has no certificate"},
    };

    assert_messages(cases, ARRAY_SIZE(cases));
    pack_cleanly(PLAIN "allow_from = '0.0.0.0/0'\nallow_any_address = true");
    pack_cleanly(PLAIN "allow_from = ['10.0.0.0/8', '10.0.0.0/8', '10.0.0.0/8', '10.0.0.0/9', '127.0.0.0/8',"
                       "'172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7', 'fe80::/10', '2001:db8::/32']");
    pack_cleanly(BASE "[proxy]\nfrom = '0.0.0.0/0'");
    pack_cleanly(BASE "[plain]\nport = 8883");
    pack_cleanly(BASE "[network]\nmode = 'static'\naddress = '192.0.2.7/32'\ngateway = '198.51.100.1'\nmtu = 1460");
}

#define BRIDGE BASE "[[bridge]]\nname = 'hq'\naddress = 'hq.example:1883'\ntls = false\n"

TEST(bridges_are_checked)
{
    static const struct refusal cases[] = {
        {BRIDGE, "5: bridge.out: the bridge would carry nothing", "List topic filters"},
        {BRIDGE "out = '$SYS/#'", "9: bridge.out: no bridge reaches", "local_prefix"},
        {BRIDGE "in = '#'\nlocal_prefix = '$SYS/admin/'", "9: bridge.in: no bridge reaches", "local_prefix"},
        {BRIDGE "in = 'a/{id}'", "9: bridge.in:", "no placeholders"},
        {BRIDGE "in = '#'\nremote_prefix = 'a'", "10: bridge.remote_prefix:", "end with /"},
        {BRIDGE "in = '#'\nqos = 2", "10: bridge.qos:", "0 to 1"},
        {BRIDGE "in = '#'\nca = 'ca.pem'", "8: bridge.tls:", "Turn it on"},
        {BRIDGE "in = '#'\nprotocol = '3.1.1'\npassword = 'x'", "11: bridge.password:", "user_name"},
        {BASE "[[bridge]]\nname = 'a'\naddress = 'hq:1'\nin = '#'", "5: bridge.ca:", "tls = false"},
        {BASE "[[bridge]]\nname = 'a'\naddress = 'hq'\nin = '#'\ntls = false", "7: bridge.address:", "its port"},
        {BASE "[[bridge]]\nname = 'a/b'\naddress = 'hq:1'\nin = '#'\ntls = false", "6: bridge.name:", "letters"},
        {BRIDGE "in = '#'\n[[bridge]]\nname = 'hq'\naddress = 'hq:1'\nin = '#'\ntls = false",
         "11: bridge.name: there is another", "rename"},
        {BRIDGE "in = '#'", "warning 5: bridge.client_id: the client id is \"hq\"", "no other site"},
    };

    assert_messages(cases, ARRAY_SIZE(cases));
    pack_cleanly(BRIDGE "in = '$SYS/#'\nlocal_prefix = 'hq/'\nclient_id = 'site-7'");
}

#define SERVERS  BASE "[backbone]\nservers = 'nats.example:4222'\n"
#define BACKBONE SERVERS "node = 'a'\nfilters = '#'\ntls = false\n"

TEST(the_backbone_is_checked)
{
    static const struct refusal cases[] = {
        {BASE "[backbone]\nnode = 'a'", "5: backbone.servers: the backbone has no server", "remove the table"},
        {SERVERS "node = 'a.b'\nfilters = '#'\ntls = false", "7: backbone.node:", "letters"},
        {SERVERS "node = 'a'\ntls = false", "5: backbone.filters:", "List topic filters"},
        {SERVERS "node = 'a'\nfilters = '$SYS/#'\ntls = false", "8: backbone.filters:", "to itself"},
        {SERVERS "node = 'a'\nfilters = 'a/{id}'\ntls = false", "8: backbone.filters:", "no placeholders"},
        {SERVERS "node = 'a'\nfilters = '#'", "5: backbone.ca:", "tls = false"},
        {BACKBONE "ca = 'ca.pem'", "9: backbone.tls:", "Turn it on"},
        {BACKBONE "stream = 'a>'", "10: backbone.stream:", "letters"},
        {BACKBONE "password = 'x'", "10: backbone.password:", "user_name"},
        {BACKBONE "token = 'x'\nuser_name = 'y'", "10: backbone.token:", "either a token or a user"},
        {BACKBONE "replicas = 6", "10: backbone.replicas:", "1 to 5"},
        {BACKBONE "max_age_s = 60", "10: backbone.max_age_s:", "duplicate_window_s"},
    };

    assert_messages(cases, ARRAY_SIZE(cases));
    pack_cleanly(BACKBONE "token = 'x'\nqueue_full = 'refuse'");
    pack_cleanly(SERVERS "filters = '#'\nca = 'ca.pem'\nuser_name = 'a'\npassword = 'b'");
}

TEST(users_and_rules_are_checked)
{
    static const struct refusal cases[] = {
        {BASE "[[user]]\nname = 'a'\n" HASH "role = 'operator'", "8: user.role:", "Only a certificate can make"},
        {BASE "[[user]]\nname = 'a'\npassword_hash = 'secret'", "7: user.password_hash: this is not", "user add"},
        {BASE "[[user]]\nname = 'b'\n" HASH "[[user]]\nname = 'a'", "8: user.password_hash: this key is required",
         "hash"},
        {BASE "[[user]]\nname = 'a'\n" HASH "[[user]]\nname = 'a'\n" HASH, "9: user.name: there is another", "Remove"},
        {RULE "[[acl]]\ndeny = '#'", "7: acl.who: this key is required", "role:ROLE"},
        {BASE "[[acl]]\nwho = 'usr:bob'", "6: acl.who: \"usr:bob\" is not allowed", "user:PATTERN"},
        {RULE "publish = 'a/#/b'", "7: acl.publish:", "misplaced #"},
        {RULE "publish = 'a/#/'", "7: acl.publish:", "misplaced #"},
        {RULE "subscribe = ['a',\n'a+']", "8: acl.subscribe:", "misplaced +"},
        {RULE "deny = 'a/{name}'", "7: acl.deny:", "unknown placeholder"},
        {RULE "deny = 'a/%u'", "7: acl.deny:", "Write {id} for %u"},
        {RULE "deny = '$share/g/a'", "7: acl.deny:", "shared subscription"},
        {BASE "[telemetry]\nfilters = ['a/{name}']", "6: telemetry.filters:", "unknown placeholder"},
    };

    assert_messages(cases, ARRAY_SIZE(cases));
    pack_cleanly(RULE "publish = ['#', '+', '/', 'a//+/x-{id}-{client}/#', '$SYS/#']");
    pack_cleanly(BASE "[telemetry]\nfilters = ['devices/{id}/#']");
}

TEST(certificates_keys_and_crls_must_fit_together)
{
    static const struct refusal cases[] = {
        {TLS("'gone.pem'", "'server.key'", "'ca.pem'"), "2: tls.cert: cannot read gone.pem: it is not", "relative"},
        {TLS("'server.key'", "'server.key'", "'ca.pem'"), "2: tls.cert: server.key holds no certificate",
         "PRIVATE KEY"},
        {TLS("'server.pem'", "'''-----BEGIN\n'''", "'ca.pem'"), "3: tls.key: this is a file's contents", "in a file"},
        {TLS("'server.pem'", "'client.key'", "'ca.pem'"), "3: tls.key: the key does not match", "CN=server"},
        {TLS("'expired.pem'", "'expired.key'", "'ca.pem'"), "2: tls.cert:", "expired on 2027-01-14"},
        {TLS("'early.pem'", "'early.key'", "'ca.pem'"), "2: tls.cert:", "not valid before 2027-01-16"},
        {TLS("'ending.pem'", "'ending.key'", "'ca.pem'"), "warning 2: tls.cert:", "expires on 2027-01-20"},
        {TLS("'client.pem'", "'client.key'", "'ca.pem'"), "2: tls.cert:", "not valid for a TLS server"},
        {TLS("'ca.pem'", "'ca.key'", "'ca.pem'"), "3: tls.key: this is the private key of the client CA", "its own"},
        {TLS("['deep.pem', 'upper.pem']", "'deep.key'", "'ca.pem'"), "2: tls.cert:", "not part of the chain"},
        {TLS("'server.pem'", "'server.key'", "'client.pem'"), "4: tls.client_ca:", "not a CA's certificate"},
        {BASE "second_cert = 'deep.pem'\nsecond_key = 'deep.key'", "6: tls.second_key:", "same type"},
        {BASE "crl = 'twin.crl'", "5: tls.crl:", "not signed by the client CA of that name"},
        {BASE "crl = 'upper.crl'", "warning 5: tls.crl:", "none of the client CAs"},
        {BASE "crl = 'stale.crl'", "warning 5: tls.crl:", "due to be replaced"},
    };

    assert_messages(cases, ARRAY_SIZE(cases));
    pack_cleanly(BASE "crl = 'ca.crl'");
}

TEST(a_chain_starts_with_its_leaf_and_has_no_root)
{
    struct bytes blob = pack_cleanly(TLS("['upper.pem', 'ca.pem', 'deep.pem', 'lower.pem']", "'deep.key'", "'ca.pem'"));
    struct config *config = config_decode(fake.env.heap, blob, &messages);
    static const char *const expected[] = {"deep.pem", "lower.pem", "upper.pem"};

    require(config && config->tls.cert.count == ARRAY_SIZE(expected));
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        struct bytes contents = NO_BYTES;

        assert_null(read_file(NULL, expected[i], &contents));
        assert_bytes_equal(pem_encode(&kept, "CERTIFICATE", config->tls.cert.items[i]), contents);
    }
    config_free(fake.env.heap, config);
}

TEST(the_way_of_writing_does_not_change_the_blob)
{
    static const char *const pairs[][2] = {
        {BASE, BASE "port = 8883\ncrl = []\n[plain]\nenabled = false\nauth = 'password'\n[limits.device]"},
        {BASE, "tls = {client_ca = ['ca.pem', 'ca.pem'], key = \"server.key\", cert = ['ca.pem', 'server.pem']}"},
        {TLS("'server.pem'", "'server.key'", "['ca.pem', 'twin.pem']"),
         TLS("'server.pem'", "'server.key'", "['twin.pem', 'ca.pem']")},
        {BASE "[proxy]\nfrom = 'fd00::1'", BASE "[proxy]\nfrom = ['FD00:0::0001/128']"},
        {BASE "[[user]]\nname = 'a'\n" HASH "[[user]]\nname = 'b'\n" HASH,
         BASE "[[user]]\nname = 'b'\n" HASH "role = 'device'\n[[user]]\n" HASH "name = 'a'\n"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        assert_bytes_equal(pack_cleanly(pairs[i][0]), pack_cleanly(pairs[i][1]));
}

TEST(several_faults_are_reported_at_once)
{
    pack(TLS("'gone.pem'", "'server.key'", "'ca.pem'") "port = 0\nprot = 1\n[plain]\nenabled = true");
    assert_true(strstr(said, "2: tls.cert") && strstr(said, "5: tls.port") && strstr(said, "6: tls.prot") &&
                strstr(said, "7: plain.allow_from"));
}

TEST(a_failed_allocation_is_reported_as_that)
{
    const char *text = RULE "deny = ['a', 'b']\n[[user]]\nname = 'a'\n" HASH;
    struct bytes expected = pack_cleanly(text);
    size_t failing = 1;
    struct bytes blob;

    while ((blob = pack_failing(text, failing++)).size == 0)
        assert_non_null(strstr(said, "not enough memory"));
    assert_true(failing > 2);
    assert_bytes_equal(blob, expected);
}
