#include "config/revocation.h"

#include "base/utf8.h"

static struct bytes name_of(const struct revocation *revocation)
{
    return BYTES(revocation->name, revocation->name_size);
}

struct revocation revocation_of(const struct access_entry *entry, bool is_lifted)
{
    struct revocation revocation = {
        .kind = entry->kind,
        .is_lifted = is_lifted,
        .certificate = entry->kind == ACCESS_REVOKED_CERTIFICATE ? entry->digest : 0,
        .unix_time_s = entry->unix_time_s,
        .realm = entry->realm,
        .name_size = (uint8_t)entry->name.size,
    };

    bytes_copy(revocation.name, entry->name);
    return revocation;
}

/* Each node has its own key for the digests of names. */
struct access_entry revocation_entry(const struct revocation *revocation, const struct access_state *state)
{
    return (struct access_entry){
        .kind = revocation->kind,
        .digest = revocation->kind == ACCESS_REVOKED_CERTIFICATE
                      ? revocation->certificate
                      : access_name_digest(&state->key, revocation->realm, name_of(revocation)),
        .unix_time_s = revocation->unix_time_s,
        .realm = revocation->realm,
        .name = name_of(revocation),
    };
}

void revocation_write(struct writer *out, const struct revocation *revocation)
{
    write_u8(out, (uint8_t)revocation->kind);
    write_u8(out, revocation->is_lifted);
    write_le64(out, revocation->certificate);
    write_le64(out, (uint64_t)revocation->unix_time_s);
    write_u8(out, (uint8_t)revocation->realm);
    write_u8(out, revocation->name_size);
    write_bytes(out, name_of(revocation));
}

bool revocation_parse(struct bytes encoded, struct revocation *out)
{
    struct reader in = reader_of(encoded);

    out->kind = read_u8(&in);
    out->is_lifted = read_u8(&in) != 0;
    out->certificate = read_le64(&in);
    out->unix_time_s = (int64_t)read_le64(&in);
    out->realm = read_u8(&in);
    out->name_size = read_u8(&in);
    read_copy(&in, out->name, out->name_size);
    return reader_finished(&in) && (out->kind == ACCESS_REVOKED_NAME || out->kind == ACCESS_REVOKED_CERTIFICATE) &&
           out->unix_time_s >= 0 && out->realm <= REALM_ANONYMOUS && out->name_size > 0 && utf8_is_text(name_of(out));
}

void revocation_write_key(struct writer *out, const struct revocation *revocation)
{
    write_u8(out, (uint8_t)revocation->kind);
    if (revocation->kind == ACCESS_REVOKED_CERTIFICATE) {
        write_le64(out, revocation->certificate);
        return;
    }
    write_u8(out, (uint8_t)revocation->realm);
    write_bytes(out, name_of(revocation));
}

/* One copy of the entries serves the whole list. */
bool revocations_apply(struct arena *arena, struct access_state *state, const struct revocation *list, size_t count)
{
    struct access_entry *entries = arena_alloc(arena, state->entries.count + count, sizeof *entries);
    struct access_entry *wanted = arena_alloc(arena, count, sizeof *wanted);
    struct access_state seen = {.entries.items = wanted};
    bool has_changed = false;

    if (arena->failed)
        return true;
    bytes_copy(entries, BYTES(state->entries.items, state->entries.count * sizeof *entries));
    state->entries.items = entries;

    while (count > 0) {
        const struct revocation *revocation = &list[--count];
        struct access_entry entry = revocation_entry(revocation, state);
        const struct access_entry *held = access_state_find(state, entry.kind, entry.digest);

        if (access_state_find(&seen, entry.kind, entry.digest))
            continue;
        wanted[seen.entries.count++] = entry;
        has_changed |= revocation->is_lifted == (held != NULL);
        if (!revocation->is_lifted && !held) {
            entries[state->entries.count++] = entry;
        } else if (revocation->is_lifted && held) {
            size_t index = (size_t)(held - entries);

            memmove(&entries[index], &entries[index + 1], (--state->entries.count - index) * sizeof *entries);
        }
    }
    return has_changed;
}
