/* What each panel of the dashboard says. */
#pragma once

#include "diag/panel.h"
#include "diag/report.h"

typedef void topic_filler(struct panel *panel, const struct diag_report *report);

topic_filler topic_processor, topic_memory, topic_entropy, topic_handshakes, topic_network, topic_disks, topic_pci;
