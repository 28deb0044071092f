/* The targets under libFuzzer: `fuzz TARGET CORPUS [FLAG...]` adds the seeds to that folder, and goes on from it.
 * With a file in its place, it runs just that. With no arguments, it lists the targets. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct fuzz_target *chosen;
static const char *corpus;

void fuzz_seed(struct bytes input)
{
    static unsigned count;
    char path[PATH_MAX];
    FILE *file;

    snprintf(path, sizeof path, "%s/seed-%u", corpus, count++);
    file = fopen(path, "wb");
    require(file);
    require(fwrite(input.data, 1, input.size, file) == input.size);
    require(fclose(file) == 0);
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    char **words = *arguments;
    struct stat status;

    for (const struct fuzz_target *target = fuzz_targets; target; target = target->next) {
        if (*count == 1)
            puts(target->name);
        else if (*count > 2 && strcmp(target->name, words[1]) == 0)
            chosen = target;
    }
    if (*count == 1)
        exit(0);
    if (!chosen) {
        fprintf(stderr, "usage: %s TARGET FOLDER|FILE [FLAG...]\n  With no arguments, it lists the targets.\n", *words);
        exit(2);
    }

    setenv("CMOCKA_TEST_ABORT", "1", true); /* for the rigs' assertions */
    corpus = words[2];
    if (stat(corpus, &status) == 0 && S_ISDIR(status.st_mode))
        fuzz_sow(chosen);
    words[1] = words[0];
    (*arguments)++;
    (*count)--;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= FUZZ_INPUT_MAX)
        fuzz_run(chosen, BYTES(data, size));
    return 0;
}
