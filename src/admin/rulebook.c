#include "admin/rulebook.h"

#include "config/change.h"
#include "config/envelope.h"
#include "store/access.h"
#include "tls/trust.h"

#define NO_MEMORY "there is too little memory"

struct fingerprint_text fingerprint_text(const struct config *config)
{
    struct fingerprint_text hex = {0};
    struct writer out = writer_of(hex.text, sizeof hex.text);

    write_hex(&out, fingerprint_of(config));
    return hex;
}

void rulebook_announce(struct log *log, const struct config *config)
{
    log_announce(log, "config: fingerprint %s", fingerprint_text(config).text);
}

static struct tls_settings settings_for_tls(const struct config *config)
{
    const struct config_tls *tls = &config->tls;

    return (struct tls_settings){
        .credentials[0] = {tls->cert.items, tls->cert.count, tls->key},
        .credentials[1] = {tls->second_cert.items, tls->second_cert.count, tls->second_key},
        .client_cas = tls->client_ca.items,
        .client_ca_count = tls->client_ca.count,
        .crls = tls->crl.items,
        .crl_count = tls->crl.count,
        .refuse_stale_crl = tls->refuse_stale_crl,
        .identity_from_san_uri = tls->identity == IDENTITY_FROM_SAN_URI,
        .certificate_optional = tls->password_login,
        .allow_tls12 = tls->allow_tls12,
        .ticket_lifetime_s = tls->ticket_lifetime_s,
    };
}

static bool start_tls(const struct rulebook *book, struct env *env, struct edition *edition, struct writer *error)
{
    struct tls_settings settings = settings_for_tls(edition->config);

    edition->tls = tls_server_create_after(env, book->current ? book->current->edition->tls : NULL, &settings, error);
    return edition->tls != NULL;
}

static bool decode(const struct rulebook *book, struct env *env, struct edition *edition, struct writer *error)
{
    const struct config *config = edition->config = edition->decoded = config_decode(env->heap, edition->blob, error);

    return config && envelope_check_signer(config->signer, book->signer, error) &&
           (!book->accepts || book->accepts(config, error));
}

struct edition *edition_create(const struct rulebook *book, struct env *env, struct bytes blob, struct writer *error)
{
    struct edition *edition = HEAP_NEW(env->heap, struct edition);

    if (edition) {
        *edition = (struct edition){.users = 1, .memory.heap = env->heap};
        edition->blob = arena_copy(&edition->memory, blob);
    }
    if (!edition || !edition->blob.data)
        write_format(error, NO_MEMORY);
    else if (decode(book, env, edition, error) && start_tls(book, env, edition, error))
        return edition;
    edition_release(edition, env);
    return NULL;
}

/* Another core may have made it, and only that one may call its heap. */
static void clear_here(struct arena *arena, struct env *env)
{
    arena->heap = env->heap;
    arena_clear(arena);
}

void edition_release(struct edition *edition, struct env *env)
{
    if (!edition || --edition->users > 0)
        return;
    tls_server_destroy(env, edition->tls);
    config_free(env->heap, edition->decoded);
    clear_here(&edition->memory, env);
    heap_free(env->heap, edition);
}

static bool is_images(const struct rulebook *book, const struct edition *edition)
{
    return bytes_equal(fingerprint_of(edition->config), fingerprint_of(book->image));
}

static bool fill(const struct rulebook *book, struct revision *revision, struct access_state state)
{
    struct arena scratch = {.heap = revision->memory.heap};
    struct config config = *revision->edition->config;
    bool is_applied = !is_images(book, revision->edition);
    bool moves = config_moves_broker(&config, &book->booted);
    bool has_failed;

    state.move = moves ? state.move ?: ACCESS_MOVE_UNTRIED : ACCESS_MOVE_NONE;
    state.blob_before_move = moves && !is_images(book, book->booted_edition) ? book->booted_edition->blob : NO_BYTES;
    state.blob = is_applied ? revision->edition->blob : NO_BYTES;
    state.image = is_applied || moves ? fingerprint_of(book->image) : NO_BYTES;
    access_state_drop_lapsed_accounts(&scratch, &state, &config);
    revision->encoded = access_state_encode(&revision->memory, &state);
    has_failed = scratch.failed || revision->memory.failed;
    arena_clear(&scratch);
    if (has_failed || !access_state_decode(&revision->memory, revision->encoded, &revision->state))
        return false;

    revision->state.key = state.key; /* which an empty state has not */
    config_keep_keys(&config, &book->booted, CONFIG_AT_BOOT);
    config_keep_keys(&config, &book->booted, CONFIG_WITH_IMAGE);
    return policy_build(&revision->memory, &config, &revision->state, &revision->policy);
}

struct revision *revision_create(const struct rulebook *book, struct env *env, struct edition *edition,
                                 struct access_state state)
{
    struct revision *revision = HEAP_NEW(env->heap, struct revision);

    if (!revision)
        return NULL;
    revision->memory.heap = env->heap;
    revision->edition = edition;
    edition->users++;
    if (fill(book, revision, state))
        return revision;
    revision_free(revision, env);
    return NULL;
}

void revision_free(struct revision *revision, struct env *env)
{
    if (!revision)
        return;
    edition_release(revision->edition, env);
    clear_here(&revision->memory, env);
    heap_free(env->heap, revision);
}

bool rulebook_open(struct rulebook *book, struct env *env, struct writer *error)
{
    struct access_state state = {0};

    book->booted = *book->image;
    book->booted_edition = HEAP_NEW(env->heap, struct edition);
    if (!book->booted_edition)
        return false;
    *book->booted_edition = (struct edition){.users = 1, .config = book->image};
    if (!start_tls(book, env, book->booted_edition, error))
        return false;
    random_fill(env->random, &state.key, sizeof state.key);
    book->current = revision_create(book, env, book->booted_edition, state);
    book->gate = gate_create(env, &book->booted);
    return book->current && book->gate;
}

void rulebook_close(struct rulebook *book, struct env *env)
{
    revision_free(book->current, env);
    edition_release(book->booted_edition, env);
    heap_free(env->heap, book->gate);
}

/* The keys that need a boot come from `base`. False, with nothing changed, without memory. */
static bool boot_with(struct rulebook *book, struct env *env, struct edition *base, struct edition *edition,
                      struct access_state state)
{
    struct config before = book->booted;
    struct edition *edition_before = book->booted_edition;
    struct revision *revision;

    book->booted_edition = base;
    book->booted = *base->config;
    book->booted.log.level = edition->config->log.level;
    config_keep_keys(&book->booted, book->image, CONFIG_WITH_IMAGE);
    revision = revision_create(book, env, edition, state);
    if (!revision) {
        book->booted_edition = edition_before;
        book->booted = before;
        return false;
    }
    base->users++;
    edition_release(edition_before, env);
    revision_free(book->current, env);
    book->current = revision;
    gate_set_listeners(book->gate, &book->booted);
    gate_set_config(book->gate, &revision->policy.config);
    return true;
}

/* The mark is on the disk before the new keys are used, so a boot that they wreck is the last of its kind. */
static bool begin_boot_trial(struct store *store, struct access_state state)
{
    struct env *env = store_env(store);
    struct arena scratch = {.heap = env->heap};
    char memory[LOG_LINE_MAX];
    struct writer error = writer_of(memory, sizeof memory);
    struct bytes marked;
    bool is_saved;

    state.move = ACCESS_MOVE_TRIED;
    marked = access_state_encode(&scratch, &state);
    is_saved = !scratch.failed && store_save_access(store, marked, &error);
    if (!is_saved)
        log_error(env->log, "config: cannot try the new address or port: %s",
                  scratch.failed ? NO_MEMORY : writer_string(&error));
    arena_clear(&scratch);
    return is_saved;
}

/* An empty blob stands for the image's configuration, and so does one that cannot be used. */
static struct edition *stored_edition(struct rulebook *book, struct env *env, struct bytes blob, struct writer *problem)
{
    struct edition *edition = blob.size > 0 ? edition_create(book, env, blob, problem) : NULL;

    if (edition)
        return edition;
    book->booted_edition->users++;
    return book->booted_edition;
}

static void forget_if_image_is_new(const struct rulebook *book, struct log *log, struct access_state *state)
{
    if (state->image.size == 0 || bytes_equal(state->image, fingerprint_of(book->image)))
        return;
    log_info(log, "config: the image's configuration has changed, and replaces the one that was applied");
    state->blob = NO_BYTES;
    state->move = ACCESS_MOVE_NONE;
}

static bool take_up(struct rulebook *book, struct store *store, struct access_state state, struct writer *problem)
{
    struct env *env = store_env(store);
    struct edition *edition;
    struct edition *old = NULL;
    bool booted;

    forget_if_image_is_new(book, env->log, &state);
    edition = stored_edition(book, env, state.blob, problem);

    /* The image's configuration may trust a CA that the applied one had given up, so it is no safe stand-in. */
    state.operators_only |= state.blob.size > 0 && !edition->decoded;
    book->is_on_boot_trial = state.move == ACCESS_MOVE_UNTRIED && begin_boot_trial(store, state);
    if (state.move != ACCESS_MOVE_NONE && !book->is_on_boot_trial) {
        log_warning(env->log, "config: no operator came by the new address or port, so the keys that need a boot are "
                              "rolled back. To try them again, apply and reboot.");
        old = stored_edition(book, env, state.blob_before_move, problem);
    }
    booted = boot_with(book, env, old ?: edition, edition, state);
    book->is_on_boot_trial &= booted;
    if (booted && edition->decoded) {
        log_info(env->log, "config: the one that was applied is in force, in place of the image's");
        rulebook_announce(env->log, edition->config);
    }
    if (!booted && problem->size == 0)
        write_format(problem, NO_MEMORY);
    edition_release(old, env);
    edition_release(edition, env);
    return booted;
}

void rulebook_load(struct rulebook *book, struct store *store)
{
    struct env *env = store_env(store);
    char problem_memory[LOG_LINE_MAX];
    struct writer problem = writer_of(problem_memory, sizeof problem_memory);
    struct arena scratch = {.heap = env->heap};
    struct access_state state = {0};
    struct buffer stored = {0};
    bool loaded = store_load_access(store, &stored, &problem);

    if (loaded && !access_state_decode(&scratch, buffer_bytes(&stored), &state)) {
        write_format(&problem, scratch.failed ? NO_MEMORY : "it makes no sense to this release");
        loaded = false;
    }
    if (!loaded || (buffer_size(&stored) > 0 && !take_up(book, store, state, &problem)))
        book->current->state.operators_only = book->current->policy.operators_only = true;
    arena_clear(&scratch);
    buffer_clear(&stored, env->heap);

    if (problem.size > 0)
        log_error(env->log, "access: the stored state cannot be used: %s", writer_string(&problem));
    if (book->current->policy.operators_only)
        log_error(env->log, "access: ONLY OPERATORS ARE ADMITTED, since access state was lost. Apply, revoke and "
                            "allow again, and then run `keelmq admin reopen`.");
}
