/* The ways in: WebSocket, PROXY, passwords, tickets, the metrics port, and being turned away. */
#include "crypto/password.h"
#include "tests/sim/allocations/sweep.h"
#include "tests/unit/support/test.h"

#define PROXY_HEADER "\r\n\r\n\0\r\nQUIT\n\x21\x11\x00\x0c\x0a\x00\x00\x63\x0a\x00\x00\x01\x9c\x40\x07\x5b"
#define LOGIN        "10[`MQTT` 05 c2 0000 [] `meter` `meter` `%s`]"
#define ITERATIONS   2000

static struct visitor *browser;
static struct visitor *secure_browser;
static struct visitor *proxy;
static struct visitor *meter;
static struct visitor *thief;
static struct visitor *old_device;
static struct visitor *scraper;

static void add_login(struct world *world)
{
    static char hash[256];
    static struct config_user user;
    struct writer out = writer_of(hash, sizeof hash);

    require(password_hash(&out, BYTES_OF("right"), ITERATIONS, world->dice.env.random));
    user = (struct config_user){BYTES_OF("meter"), writer_bytes(&out), ROLE_DEVICE};
    world->config.user = (struct config_user_list){&user, 1};
    world->config.tls.password_login = true;
    world->config.limits.login_failures = UINT16_MAX;
}

static void prepare(struct world *world)
{
    static struct prefix proxy_address;
    static struct bytes crl;
    struct config *config = &world->config;

    add_login(world);
    config->websocket.enabled = config->websocket.secure_enabled = config->metrics.enabled = true;
    config->metrics.allow_from = config->plain.allow_from;
    browser = visitor_create(config->websocket.port, NULL);
    secure_browser = visitor_create(config->websocket.secure_port, "browser");
    meter = visitor_create(config->tls.port, NULL);
    scraper = visitor_create(config->metrics.port, NULL);
    old_device = visitor_create(config->tls.port, "old");
    old_device->socket.only_tls12 = true;

    proxy = visitor_create(config->plain.port, NULL);
    proxy->preamble = BYTES_OF(PROXY_HEADER);
    proxy_address = (struct prefix){proxy->socket.options.host.address, 128};
    config->proxy.from = (struct prefix_list){&proxy_address, 1};

    thief = visitor_create(config->tls.port, "thief");
    crl = test_pki_crl(world->pki, world->ca, thief->socket.certificate, world_date_us(world) / US_PER_S + 86400);
    config->tls.crl = (struct bytes_list){&crl, 1};
}

static bool gets_through(struct visitor *visitor)
{
    visitor_forget(visitor);
    return visitor_connects(visitor, "") && ASK(visitor, "82[0001 [] `kept/#` 01]") && sweep_publish(visitor) &&
           visitor_hears(visitor, "kept/news");
}

static bool use_websocket(void)
{
    return gets_through(browser) && ASK(browser, "32[`long` 0001 [] *20000]");
}

static bool use_secure_websocket(void)
{
    return gets_through(secure_browser);
}

static bool come_through_a_proxy(void)
{
    return gets_through(proxy);
}

static bool use_tls_12(void)
{
    return gets_through(old_device);
}

static bool change_keys(void)
{
    if (!visitor_connects(secure_browser, ""))
        return false;
    if (!secure_browser->socket.only_tls12)
        test_client_update_key(secure_browser->socket.tls, true);
    return sweep_publish(secure_browser);
}

static bool log_in(void)
{
    return ASK(meter, LOGIN, "right") && sweep_publish(meter);
}

/* No lack of memory lets them in. */
static bool be_turned_away(void)
{
    assert_false(ASK(meter, LOGIN, "wrong"));
    assert_false(visitor_connects(thief, "thief"));
    return true;
}

/* It is gone before its password has been checked. */
static bool leave_last_words(void)
{
    visitor_forget(browser);
    if (!visitor_connects(browser, "") || !ASK(browser, "82[0001 [] `last` 00]") || !ASK(meter, LOGIN, "right"))
        return false;
    visitor_dial(meter);
    while (test_client_status(meter->socket.tls).state != TEST_CLIENT_OPEN && !sim_socket_has_ended(&meter->socket))
        sweep_wait_ms(1);
    sweep_wait_ms(100);
    SAY(meter, LOGIN "30[`last` [] 'words']", "right");
    sim_socket_send_frames(&meter->socket);
    visitor_hang_up(meter);
    return visitor_hears(browser, "last words");
}

static bool scrapes(const char *path, const char *expected)
{
    visitor_dial(scraper);
    SAY(scraper, "'GET %s HTTP/1.1' 0d0a 'Host: broker' 0d0a 'Connection: close' 0d0a 0d0a", path);
    return visitor_is_shown_out(scraper) && buffer_holds(&scraper->socket.received, expected);
}

static bool scrape(void)
{
    return scrapes("/metrics", "keelmq_healthy") && scrapes("/health", "HTTP/1.1 ");
}

TEST(doors)
{
    sweep_node(&(struct scenario){
        .prepare = prepare,
        .steps = STEPS(STEP(use_websocket), STEP(use_secure_websocket), STEP(come_through_a_proxy), STEP(use_tls_12),
                       STEP(change_keys), STEP(log_in), STEP(be_turned_away), STEP(leave_last_words), STEP(scrape))});
}
