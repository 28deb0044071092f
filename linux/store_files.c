#include "linux/store_files.h"

/* A thread need not step aside for anyone. */
static void yield(struct store_host *host)
{
    system_read_clocks(&CONTAINER_OF(host, struct store_files, host)->system);
}

bool store_files_open(struct store_files *files, const char *path, bool writable, struct writer *error)
{
    size_t heap_size = sandbox_heap_size(files->system.heap.capacity);

    files->host = (struct store_host){
        .env = &files->system.env,
        .disk = &files->file.disk,
        .sandbox = &files->sandbox.sandbox,
        .yield = yield,
    };
    if (!file_disk_open(&files->file, path, writable, error))
        return false;
    if (child_sandbox_open(&files->sandbox, child_sandbox_program(), heap_size, error))
        return true;
    file_disk_close(&files->file);
    return false;
}

void store_files_close(struct store_files *files)
{
    child_sandbox_close(&files->sandbox);
    file_disk_close(&files->file);
}
