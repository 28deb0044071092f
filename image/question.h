/* "May this client do that?", answered by the broker's own ACL code. */
#pragma once

#include "broker/acl.h"

#define QUESTION_ANSWER_MAX (192 * KIB) /* holds the longest topic and the longest filter */

/* All of it is borrowed. */
struct question {
    struct bytes client; /* NAME, cert:NAME, user:NAME, ip:ADDRESS or anonymous */
    struct bytes client_id;
    bool is_plain; /* it comes without TLS */
    enum acl_action action;
    struct bytes topic;

    struct config_who who; /* from question_parse */
};

enum question_fault {
    QUESTION_SOUND,
    QUESTION_BAD_CLIENT,
    QUESTION_PLAIN_CERTIFICATE,
    QUESTION_BAD_TEXT, /* the topic is too long, or is not UTF-8 */
    QUESTION_BAD_TOPIC,
    QUESTION_BAD_FILTER,
};

/* Also takes any "$share/GROUP/" off the topic. */
MUST_USE enum question_fault question_parse(struct question *question);

/* Writes one sentence, which names the rule. False if the client is a user whom the configuration lacks. */
MUST_USE bool question_answer(const struct question *question, const struct config *config, struct acl_verdict *verdict,
                              struct writer *out);
