/* The device's side of virtio, for tests. It finds the rings by the layout that the specification
 * gives, checks that the driver keeps the rules, and breaks them itself when a test says so. */
#pragma once

#include "kernel/drivers/virtio/device.h"
#include "tests/unit/support/fake_env.h"

#define MODEL_QUEUES    9
#define MODEL_CHAIN_MAX 66

struct model_queue {
    uint16_t size;
    struct virtio_descriptor *descriptors;
    struct virtio_available *available;
    struct virtio_used *used;
    uint16_t seen;
    uint16_t completed;
    atomic_uint notifications;
    atomic_uint interrupts;
};

struct model_request {
    uint16_t head;
    unsigned count;
    struct {
        uint8_t *data;
        uint32_t size;
        bool writable;
    } pieces[MODEL_CHAIN_MAX];
};

struct model {
    struct virtio_device device;
    struct fake_env fake;
    struct dma dma;
    size_t dma_size;
    struct model_queue queues[MODEL_QUEUES];
    uint8_t status;
    uint64_t accepted;
    unsigned acknowledgements;

    /* For a test to set before the driver starts. */
    uint64_t offered;
    uint8_t config[64];
    uint32_t config_size;
    uint32_t queue_size_max;
    enum virtio_wakeup wakeup;
    bool refuses_features;
    bool refuses_queues;
    bool never_resets;
};

/* An honest, modern device. Its DMA memory counts as blocks of the fake heap, and fails with it. */
void model_init(struct model *model, uint64_t offered);

/* False if the driver has published nothing more. */
bool model_fetch(struct model_queue *queue, struct model_request *request);

/* Believes its arguments, and counts an interrupt unless the driver wants none. */
void model_complete(struct model_queue *queue, uint32_t head, uint32_t written);
