#include <string.h>

#include "tests/kernel/cases.h"
#include "tests/kernel/memory_check.h"

void case_memory(void)
{
    static const volatile struct memory_functions linked = {memcpy, memmove, memset, memcmp};
    struct memory_functions functions = linked; /* so that the compiler cannot put its own in their place */
    const char *wrong = check_memory_functions(&functions, 1);

    if (wrong)
        report("%s is wrong", wrong);
    ASSERT(!wrong);
}
