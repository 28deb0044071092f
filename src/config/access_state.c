#include "config/access_state.h"

#include "base/utf8.h"
#include "crypto/password.h"

#define FLAG_OPERATORS_ONLY 0x1
#define MOVE_SHIFT          1

/* With every name, blob and list empty. */
#define STATE_SIZE_MIN   (1 + sizeof(struct hash_key) + 1 + 2 * sizeof(uint32_t))
#define ENTRY_SIZE_MIN   (3 + 2 * sizeof(uint64_t))
#define ACCOUNT_SIZE_MIN (1 + sizeof(uint64_t) + sizeof(uint16_t))

static size_t size_of(const struct access_state *state)
{
    size_t size = STATE_SIZE_MIN + state->image.size + state->blob.size + state->allowed.bytes.size;

    if (state->move != ACCESS_MOVE_NONE)
        size += sizeof(uint32_t) + state->blob_before_move.size;
    for (size_t i = 0; i < state->entries.count; i++) {
        const struct access_entry *entry = &state->entries.items[i];

        size += ENTRY_SIZE_MIN + entry->name.size;
        if (entry->kind == ACCESS_ACCOUNT)
            size += ACCOUNT_SIZE_MIN + entry->password_hash.size;
    }
    return size;
}

static void write_entry(struct writer *out, const struct access_entry *entry)
{
    write_u8(out, entry->kind);
    write_le64(out, entry->digest);
    write_le64(out, (uint64_t)entry->unix_time_s);
    write_u8(out, entry->realm);
    write_u8(out, (uint8_t)entry->name.size);
    write_bytes(out, entry->name);
    if (entry->kind != ACCESS_ACCOUNT)
        return;
    write_le64(out, entry->overridden);
    write_u8(out, entry->role);
    write_prefixed16(out, entry->password_hash);
}

struct bytes access_state_encode(struct arena *arena, const struct access_state *state)
{
    uint8_t flags = (uint8_t)(state->move << MOVE_SHIFT) | (state->operators_only ? FLAG_OPERATORS_ONLY : 0);
    bool is_empty = flags == 0 && state->blob.size + state->entries.count + state->allowed.bytes.size == 0;
    size_t size = size_of(state);
    struct writer out = writer_of(is_empty ? NULL : arena_alloc(arena, size, 1), size);

    if (!out.data)
        return NO_BYTES;
    write_u8(&out, flags);
    write_bytes(&out, BYTES(&state->key, sizeof state->key));
    write_u8(&out, (uint8_t)state->image.size);
    write_bytes(&out, state->image);
    write_be32(&out, (uint32_t)state->blob.size);
    write_bytes(&out, state->blob);
    if (state->move != ACCESS_MOVE_NONE) {
        write_be32(&out, (uint32_t)state->blob_before_move.size);
        write_bytes(&out, state->blob_before_move);
    }
    write_be32(&out, (uint32_t)state->entries.count);
    for (size_t i = 0; i < state->entries.count; i++)
        write_entry(&out, &state->entries.items[i]);
    write_bytes(&out, state->allowed.bytes);
    ASSERT(!out.failed && out.size == size);
    return writer_bytes(&out);
}

static bool read_entry(struct reader *in, struct access_entry *entry)
{
    entry->kind = read_u8(in);
    entry->digest = read_le64(in);
    entry->unix_time_s = (int64_t)read_le64(in);
    entry->realm = read_u8(in);
    entry->name = read_prefixed8(in);
    if (entry->kind == ACCESS_ACCOUNT) {
        entry->overridden = read_le64(in);
        entry->role = read_u8(in);
        entry->password_hash = read_prefixed16(in);
    }
    return !in->failed && entry->kind >= ACCESS_REVOKED_NAME && entry->kind <= ACCESS_ACCOUNT &&
           entry->unix_time_s >= 0 && entry->realm <= REALM_ANONYMOUS && entry->role <= ROLE_SERVICE &&
           entry->name.size > 0 && utf8_is_text(entry->name) &&
           (entry->password_hash.size == 0 || password_hash_cost(entry->password_hash) > 0);
}

bool access_state_decode(struct arena *arena, struct bytes bytes, struct access_state *out)
{
    struct reader in = reader_of(bytes);
    uint8_t flags = read_u8(&in);
    struct access_entry *entries;
    uint32_t count;

    *out = (struct access_state){.operators_only = flags & FLAG_OPERATORS_ONLY, .move = flags >> MOVE_SHIFT};
    if (bytes.size == 0)
        return true;
    read_copy(&in, &out->key, sizeof out->key);
    out->image = read_prefixed8(&in);
    out->blob = read_prefixed32(&in);
    if (out->move != ACCESS_MOVE_NONE)
        out->blob_before_move = read_prefixed32(&in);
    count = read_be32(&in);
    if (in.failed || out->move > ACCESS_MOVE_TRIED || count > in.left / ENTRY_SIZE_MIN)
        return false;

    entries = arena_alloc(arena, count, sizeof *entries);
    for (uint32_t i = 0; entries && i < count; i++) {
        if (!read_entry(&in, &entries[i]))
            return false;
    }
    out->entries = (struct access_entries){entries, count};
    out->allowed.bytes = read_rest(&in);
    return entries && digests_are_sound(out->allowed);
}

const struct access_entry *access_state_find(const struct access_state *state, enum access_kind kind, uint64_t digest)
{
    for (size_t i = 0; i < state->entries.count; i++) {
        if (state->entries.items[i].digest == digest && state->entries.items[i].kind == kind)
            return &state->entries.items[i];
    }
    return NULL;
}

/* Returns the room for one more entry that follows the new list, or NULL. */
static struct access_entry *drop_entries(struct arena *arena, struct access_state *state,
                                         bool (*goes)(const struct access_entry *entry, const void *context),
                                         const void *context)
{
    struct access_entry *kept = arena_alloc(arena, state->entries.count + 1, sizeof *kept);
    size_t count = 0;

    if (!kept)
        return NULL;
    for (size_t i = 0; i < state->entries.count; i++) {
        if (!goes(&state->entries.items[i], context))
            kept[count++] = state->entries.items[i];
    }
    state->entries = (struct access_entries){kept, count};
    return kept + count;
}

static bool is_same(const struct access_entry *entry, const void *context)
{
    const struct access_entry *other = context;

    return entry->kind == other->kind && entry->digest == other->digest;
}

void access_state_put(struct arena *arena, struct access_state *state, const struct access_entry *entry)
{
    struct access_entry *room = drop_entries(arena, state, is_same, entry);

    if (room) {
        *room = *entry;
        state->entries.count++;
    }
}

void access_state_remove(struct arena *arena, struct access_state *state, enum access_kind kind, uint64_t digest)
{
    drop_entries(arena, state, is_same, &(struct access_entry){.kind = kind, .digest = digest});
}

static bool has_lapsed(const struct access_entry *entry, const void *config)
{
    return entry->kind == ACCESS_ACCOUNT &&
           entry->overridden != access_login_digest(config_find_user(config, entry->name));
}

void access_state_drop_lapsed_accounts(struct arena *arena, struct access_state *state, const struct config *config)
{
    drop_entries(arena, state, has_lapsed, config);
}

void access_state_take_accounts(struct arena *arena, struct access_state *state, const struct access_state *from)
{
    struct access_entry *merged = arena_alloc(arena, state->entries.count + from->entries.count, sizeof *merged);
    size_t count = 0;

    if (!merged)
        return;
    for (size_t i = 0; i < state->entries.count; i++) {
        if (state->entries.items[i].kind != ACCESS_ACCOUNT)
            merged[count++] = state->entries.items[i];
    }
    for (size_t i = 0; i < from->entries.count; i++) {
        if (from->entries.items[i].kind == ACCESS_ACCOUNT)
            merged[count++] = from->entries.items[i];
    }
    state->entries = (struct access_entries){merged, count};
}

uint64_t access_name_digest(const struct hash_key *key, enum realm realm, struct bytes name)
{
    return hash_bytes_strong(&(struct hash_key){{key->words[0] ^ realm, key->words[1]}}, name);
}

/* The key is no secret: only operators choose what goes in. */
uint64_t access_login_digest(const struct config_user *user)
{
    if (!user)
        return 0;

    struct hash_key key = {{access_name_digest(&(struct hash_key){0}, REALM_LOGIN, user->name), user->role}};

    return hash_bytes_strong(&key, user->password_hash);
}
