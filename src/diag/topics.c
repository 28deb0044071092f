#include "diag/topics.h"

#include "diag/disk_speed.h"

#define NS_PER_S UINT64_C(1000000000)

#define SHORT_LABEL     6
#define PRIMITIVE_LABEL 18

/* With more, each disk's latencies are two lines of text instead of four bars. */
#define DISKS_IN_FULL 2

static void note_absent(struct panel *panel, struct diag_list list, const char *if_none)
{
    if (list.found == 0)
        panel_paragraph(panel, if_none, COLOUR_AMBER);
    if (list.found > list.count)
        panel_paragraph(panel, phrase("and %s more", phrase_count(list.found - list.count).text).text, COLOUR_DIM);
}

void topic_processor(struct panel *panel, const struct diag_report *report)
{
    const struct diag_cpu *cpu = &report->cpu;

    panel_paragraph(panel, cpu->model, COLOUR_TEXT);
    panel_fact(panel, "cores", phrase_count(cpu->cores).text);
    if (cpu->clock_mhz > 0)
        panel_fact(panel, "clock, measured", phrase("%s MHz", phrase_count(cpu->clock_mhz).text).text);
    else
        panel_pair(panel, "clock", COLOUR_DIM, "not measurable", COLOUR_AMBER);
    if (cpu->hypervisor[0])
        panel_fact(panel, "hypervisor", cpu->hypervisor);
    panel_paragraph(panel, cpu->features, panel->accent);
}

void topic_memory(struct panel *panel, const struct diag_report *report)
{
    const struct diag_memory *memory = &report->memory;
    const char *const labels[] = {"read", "write", "copy"};
    const uint64_t speeds[] = {memory->read_bytes_per_s, memory->write_bytes_per_s, memory->copy_bytes_per_s};
    uint64_t fastest = MAX(speeds[0], MAX(speeds[1], speeds[2]));

    panel_fact(panel, "RAM",
               phrase("%s, %s free", phrase_size(memory->total_bytes).text, phrase_size(memory->free_bytes).text).text);
    if (fastest == 0) {
        panel_paragraph(panel, "too little is free to measure", COLOUR_AMBER);
        return;
    }
    panel_rule(panel, phrase("one core, over %s", phrase_size(memory->tested_bytes).text).text);
    for (size_t i = 0; i < ARRAY_SIZE(speeds); i++)
        panel_bar(panel, labels[i], SHORT_LABEL, speeds[i], fastest, phrase_speed(speeds[i]).text);
}

void topic_entropy(struct panel *panel, const struct diag_report *report)
{
    const struct diag_entropy *entropy = &report->entropy;

    panel_paragraph(panel, entropy->problem, COLOUR_AMBER);
    for (size_t i = 0; i < entropy->sources.list.count; i++) {
        const struct diag_source *source = &entropy->sources.items[i];

        if (source->problem[0])
            panel_pair(panel, source->name, COLOUR_DIM, source->problem, COLOUR_RED);
        else
            panel_fact(panel, source->name, phrase("%s bits", phrase_count(source->credited_bits).text).text);
    }
    if (entropy->tests.list.count > 0)
        panel_rule(panel, "generator");
    for (size_t i = 0; i < entropy->tests.list.count; i++) {
        const struct diag_test *test = &entropy->tests.items[i];

        panel_pair(panel, test->name, COLOUR_DIM, phrase("%s  %s", test->result, test->passed ? "pass" : "FAIL").text,
                   test->passed ? COLOUR_GREEN : COLOUR_RED);
    }
}

static void show_primitives(struct panel *panel, const struct diag_crypto *crypto)
{
    uint64_t slowest_ns = 0;

    for (size_t i = 0; i < crypto->primitives.list.count; i++)
        slowest_ns = MAX(slowest_ns, crypto->primitives.items[i].median_ns);
    if (slowest_ns > 0)
        panel_rule(panel, "primitives");
    for (size_t i = 0; i < crypto->primitives.list.count; i++) {
        const struct diag_primitive *primitive = &crypto->primitives.items[i];

        panel_bar(panel, primitive->name, PRIMITIVE_LABEL, primitive->median_ns, slowest_ns,
                  phrase_duration(primitive->median_ns).text);
    }
}

void topic_handshakes(struct panel *panel, const struct diag_report *report)
{
    const struct diag_crypto *crypto = &report->crypto;

    panel_paragraph(panel, crypto->problem, COLOUR_RED);
    for (size_t i = 0; i < crypto->handshakes.list.count; i++) {
        const struct diag_handshake *handshake = &crypto->handshakes.items[i];
        uint64_t per_s = handshake->server_ns > 0 ? NS_PER_S / handshake->server_ns : 0;
        struct phrase costs = phrase("server %s, client %s", phrase_duration(handshake->server_ns).text,
                                     phrase_duration(handshake->client_ns).text);

        panel_pair(panel, handshake->group, COLOUR_TEXT, phrase("%s/s a core", phrase_count(per_s).text).text,
                   panel->accent);
        panel_pair(panel, "", 0, costs.text, COLOUR_DIM);
    }
    show_primitives(panel, crypto);
}

static void show_nic(struct panel *panel, const struct diag_nic *nic)
{
    panel_paragraph(panel, nic->name, COLOUR_TEXT);
    panel_paragraph(panel, nic->problem, COLOUR_RED);
    if (nic->problem[0])
        return;
    panel_pair(panel, nic->mac[0] ? nic->mac : "no MAC address", COLOUR_DIM,
               nic->link[0] ? phrase("link %s", nic->link).text : "",
               strcmp(nic->link, "up") == 0 ? COLOUR_GREEN : COLOUR_RED);
    panel_fact(panel, "queue pairs", phrase_count(nic->queue_pairs).text);
    panel_fact(panel, "checksum offload", nic->checksum_offload ? "yes" : "no");
    if (nic->mtu > 0)
        panel_fact(panel, "MTU", phrase_count(nic->mtu).text);
}

void topic_network(struct panel *panel, const struct diag_report *report)
{
    for (size_t i = 0; i < report->network.list.count; i++)
        show_nic(panel, &report->network.items[i]);
    note_absent(panel, report->network.list, "No virtio-net device. The broker needs one.");
}

static void show_latencies(struct panel *panel, const struct diag_transfers *transfers, bool in_full)
{
    const char *const labels[] = {"p50", "p90", "p99", "max"};
    const uint64_t values_us[] = {transfers->p50_us, transfers->p90_us, transfers->p99_us, transfers->max_us};
    struct phrase values[ARRAY_SIZE(labels)];

    for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
        values[i] = phrase_duration(values_us[i] * NS_PER_US);
    for (size_t i = 0; i < ARRAY_SIZE(labels); i += in_full ? 1 : 2) {
        if (in_full)
            panel_bar(panel, labels[i], SHORT_LABEL, values_us[i], transfers->max_us, values[i].text);
        else
            panel_pair(panel, phrase("%s %s", labels[i], values[i].text).text, COLOUR_DIM,
                       phrase("%s %s", labels[i + 1], values[i + 1].text).text, COLOUR_DIM);
    }
}

static void show_transfers(struct panel *panel, const char *name, const struct diag_transfers *transfers, bool in_full)
{
    if (transfers->bytes_per_s > 0)
        panel_pair(panel, name, COLOUR_TEXT, phrase_speed(transfers->bytes_per_s).text, panel->accent);
    if (transfers->samples > 0)
        show_latencies(panel, transfers, in_full);
    if (bytes_start_with(bytes_from_string(transfers->problem), BYTES_OF(DIAG_NOT_TESTED)))
        panel_paragraph(panel, phrase("%s %s", name, transfers->problem).text, COLOUR_DIM);
    else
        panel_paragraph(panel, transfers->problem, COLOUR_RED);
}

static void show_disk(struct panel *panel, const struct diag_disk *disk, bool in_full)
{
    panel_rule(panel,
               phrase("%s%s%s", phrase_size(disk->size_bytes).text, disk->serial[0] ? ", " : "", disk->serial).text);
    panel_paragraph(panel, disk->name, COLOUR_DIM);
    show_transfers(panel, "reads", &disk->reads, in_full && disk->writes.samples == 0);
    show_transfers(panel, "writes", &disk->writes, in_full);
    if (diag_write_test_is_on_offer(disk))
        panel_pair(panel, "writes", COLOUR_DIM, "after WIPE", COLOUR_AMBER);
}

void topic_disks(struct panel *panel, const struct diag_report *report)
{
    panel_paragraph(panel, report->disks_problem, COLOUR_RED);
    for (size_t i = 0; i < report->disks.list.count; i++)
        show_disk(panel, &report->disks.items[i], report->disks.list.count <= DISKS_IN_FULL);
    note_absent(panel, report->disks.list, "No virtio disk. A broker here would not be durable.");
}

void topic_pci(struct panel *panel, const struct diag_report *report)
{
    for (size_t i = 0; i < report->pci.list.count; i++) {
        const struct diag_function *function = &report->pci.items[i];

        panel_fact(panel, phrase("%s %s", function->address, function->id).text, function->kind);
    }
    note_absent(panel, report->pci.list, "None.");
}
