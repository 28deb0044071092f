#include "linux/name_servers.h"

#include <stdio.h>
#include <stdlib.h>

size_t name_servers_read(const char *path, struct address servers[LOOKUP_SERVERS_MAX])
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    char word[64];
    size_t count = 0;

    if (!file)
        return 0;
    while (count < LOOKUP_SERVERS_MAX && getline(&line, &capacity, file) >= 0)
        count += sscanf(line, "nameserver%*[ \t]%63[^ \t\r\n#;]", word) == 1 &&
                 address_parse(bytes_from_string(word), &servers[count]);
    free(line);
    (void)fclose(file);
    return count;
}
