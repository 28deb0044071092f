#include "tool/release.h"

#include <unistd.h>

#include "image/release.h"
#include "tool/files.h"

#define KEY_START "RW" /* of every public key in base64 */

static bool read_part(struct tool *tool, const char *path, struct bytes *contents, const char *remedy)
{
    const char *failure = files_read(tool, path, contents);

    return !failure || tool_refuse(remedy, "cannot read %s: %s.", path, failure);
}

/* Like minisign, it takes the key itself as well as its file. */
static bool read_key(struct tool *tool, const char *word, struct bytes *key)
{
    *key = bytes_from_string(word);
    return (bytes_start_with(*key, BYTES_OF(KEY_START)) && access(word, F_OK) != 0) ||
           read_part(tool, word, key, "Give minisign.pub, or the second line of it.");
}

bool release_vouches_for(struct tool *tool, const char *path, struct bytes contents)
{
    const char *remedy = "Put the release's " RELEASE_SUMS_NAME " and " RELEASE_SIGNATURE_NAME " beside the ISO.";
    const char *paths[RELEASE_PARTS] = {
        [RELEASE_KEY] = tool_flag(tool, FLAG_RELEASE_KEY, NULL),
        [RELEASE_SIGNATURE] = files_join(tool, files_folder_of(tool, path), RELEASE_SIGNATURE_NAME),
        [RELEASE_SUMS] = files_join(tool, files_folder_of(tool, path), RELEASE_SUMS_NAME),
        [RELEASE_FILE] = path,
    };
    struct bytes parts[RELEASE_PARTS] = {[RELEASE_FILE] = contents};
    struct writer cause = writer_of(tool_alloc(tool, LOG_LINE_MAX, 1), LOG_LINE_MAX);
    struct release_verdict verdict;

    if (!paths[RELEASE_KEY])
        return true;
    if (!read_key(tool, paths[RELEASE_KEY], &parts[RELEASE_KEY]) ||
        !read_part(tool, paths[RELEASE_SUMS], &parts[RELEASE_SUMS], remedy) ||
        !read_part(tool, paths[RELEASE_SIGNATURE], &parts[RELEASE_SIGNATURE], remedy))
        return false;
    if (!release_check(&tool->arena, parts, &verdict, &cause))
        return tool_refuse(verdict.remedy, "cannot trust %s: %s.", paths[verdict.at_fault], writer_string(&cause));

    tool_complain("%s is %.*s of a release that key %016llX signed: %.*s", path, BYTES_ARG(verdict.name),
                  (unsigned long long)verdict.key_id, BYTES_ARG(verdict.comment));
    return true;
}
