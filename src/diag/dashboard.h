/* Draws a report. The kernel's screen and `keelmq diag png` get the same pixels from the same report. */
#pragma once

#include "diag/report.h"
#include "draw/canvas.h"

/* All fits from this size on. On a smaller canvas, lines are cut and left out. */
#define DASHBOARD_WIDTH_MIN  640
#define DASHBOARD_HEIGHT_MIN 480

void dashboard_draw(const struct canvas *canvas, const struct diag_report *report);

/* Replaces the line at the foot. With an empty text, it is as dashboard_draw left it. */
void dashboard_draw_status(const struct canvas *canvas, const struct diag_report *report, const char *text);

/* What is asked while the write test is on offer, and otherwise NULL. */
const char *dashboard_prompt(const struct diag_report *report);
