/* Administration on the broker's stage. All errands visit one idle edge, which knows none of the stage's clients. */
#pragma once

#include "admin/admin.h"
#include "base/json_reader.h"
#include "tests/unit/broker/stage.h"

struct office {
    struct admin *admin;
    struct admin_host host;
    struct log_tail tail;
    struct store_line store_line;
    size_t errand_stops;
};

extern struct office office;

/* After the stage has been started. The second stops that too. */
void office_open(void);
void office_close(void);

void office_settle(void);
void office_advance_ms(uint64_t ms);

/* A client of MQTT 3.1.1. `who` is as stage_open takes it. */
struct peer *office_connect(const char *who, const char *client_id, bool persistent);

/* `flags` are those of the fixed header. */
void office_publish(struct peer *peer, uint8_t flags, const char *topic, struct bytes payload);

struct office_message {
    struct bytes topic; /* empty if nothing has come */
    struct bytes payload;
    bool retain;
};

/* These are valid until the next call. */
struct office_message office_take(struct peer *peer);
struct json office_take_result(struct peer *peer);

/* Sends a line, well within the rate, and returns the whole result or its member "result". */
PRINTF(2, 3) struct json office_ask(struct peer *peer, const char *format, ...);
#define office_run(...) office_success(office_ask(__VA_ARGS__))
struct json office_success(struct json result);

uint64_t office_number(struct json object, const char *key);
