/* What the worker that misbehaves tells the tests around it. */
#pragma once

/* In the window, as the number of a call that is never made: it has begun an endless loop. */
#define CALL_LOOPING 0x100
