/* A worker that crashes, hangs or lies costs a restart and no data. */
#include "store/calls.h"
#include "tests/unit/store/bed.h"

static struct model_disk model;
static struct bed bed;

/* The real sandbox, but for what a test does to its events. */
static struct sandbox meddler;
static void (*meddle)(struct window *window);
static bool hurries;

static bool start(struct sandbox *sandbox, struct writer *error)
{
    (void)sandbox;
    return bed.child.sandbox.start(&bed.child.sandbox, error);
}

static enum sandbox_event resume(struct sandbox *sandbox, uint64_t *work_us, struct writer *fault)
{
    enum sandbox_event event = bed.child.sandbox.resume(&bed.child.sandbox, work_us, fault);
    struct window *window = (struct window *)sandbox->window;

    /* Only the job that loops is hurried, so that a loaded machine fails no other. */
    if (event == SANDBOX_PREEMPTED && hurries && window->job.type == JOB_APPLY) {
        *work_us += 31 * US_PER_S;
        hurries = false;
    }
    if (event == SANDBOX_TRAPPED && meddle)
        meddle(window);
    return event;
}

static void begin(void)
{
    model_disk_init(&model, STORE_DISK_SIZE_MIN, 512, 4096);
    bed_init(&bed, &model.disk, bed_faulty_program());
    meddler = (struct sandbox){start, resume, bed.child.sandbox.window};
    bed.host.sandbox = &meddler;
    require(bed_boot(&bed));
    bed_enqueue(&bed, 1, 1, 100);
    require(bed_commit(&bed));
}

static void end(uint64_t messages)
{
    bed_close(&bed);
    model_disk_cut_power(&model, 0);
    require(bed_boot(&bed));
    assert_int_equal(bed_count(&bed, TABLE_MESSAGES), messages);
    require(bed_open(&bed, STORE_READ_ONLY));
    assert_int_equal(store_verify(bed.store), 0);
    bed_clear(&bed);
    model_disk_clear(&model);
}

static bool commit_with(const char *fault, int64_t id)
{
    bed_enqueue(&bed, 1, id, 100);
    bed_publish(&bed, (uint64_t)id, 100);
    bed_put(&bed, (struct row){TABLE_COUNTERS, {TEXT(fault), NUMBER(id)}});
    return bed_commit(&bed);
}

TEST(each_fault_costs_one_restart_and_the_group_is_committed_once)
{
    static const char *const cases[][2] = {
        {"keelmq-fault:wild-write", "Segmentation fault"},    {"keelmq-fault:bad-instruction", "faulted: signal"},
        {"keelmq-fault:endless-loop", "worked too long"},     {"keelmq-fault:lying-length", "read out of bounds"},
        {"keelmq-fault:lying-offset", "write out of bounds"}, {"keelmq-fault:lying-result", "impossible result"},
        {"keelmq-fault:linux-call", "Bad system call"},       {"keelmq-fault:after-commit", "faulted: signal"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        begin();
        hurries = strstr(cases[i][0], "loop");
        assert_true(commit_with(cases[i][0], 2));
        assert_int_equal(bed.status.worker_restarts, 1);
        assert_int_equal(bed.status.state, STORE_READY);
        assert_true(fake_env_logged(&bed.fake, cases[i][1]));

        require(bed_open(&bed, STORE_READ_ONLY));
        assert_int_equal(bed_walk(&bed).count, 1);
        end(2);
    }
}

TEST(five_faults_in_a_minute_fail_the_store)
{
    int64_t id = 2;

    begin();
    for (; id < 10; id++) {
        assert_true(commit_with("keelmq-fault:bad-instruction", id));
        bed_run_for_s(&bed, 16);
    }
    bed_run_for_s(&bed, 60);
    for (; id < 14; id++)
        assert_true(commit_with("keelmq-fault:bad-instruction", id));

    assert_false(commit_with("keelmq-fault:bad-instruction", id));
    assert_int_equal(bed.status.state, STORE_FAILED);
    assert_int_equal(bed_scan(&bed, (struct store_scan){0}), SCAN_FAILED);
    end(13);
}

static void pass_time(struct window *window)
{
    if (window->call.number == CALL_RANDOM)
        fake_env_advance_ms(&bed.fake, 30000);
}

TEST(a_fault_that_every_replay_meets_fails_the_store_however_slowly)
{
    begin();
    meddle = pass_time;
    assert_false(commit_with("keelmq-fault:always:wild-write", 2));
    meddle = NULL;
    assert_int_equal(bed.status.state, STORE_FAILED);
    assert_int_equal(bed.status.worker_restarts, 5);
    end(1);
}

static struct call lie;

static void lie_once(struct window *window)
{
    window->call = lie;
    meddle = NULL;
}

TEST(no_call_reaches_beyond_its_file)
{
    static const struct call lies[] = {
        {CALL_READ, FILE_DATABASE, .offset = 13 * MIB, .size = 4096},
        {CALL_READ, FILE_WAL, .offset = 13 * MIB - 4096, .size = 8192},
        {CALL_READ, FILE_WAL, .offset = 512, .size = 4096},
        {CALL_READ, FILE_WAL, .size = 0},
        {CALL_READ, FILE_WAL, .size = WINDOW_READ_SIZE + 4096},
        {CALL_READ, FILE_SOURCE, .size = 1},
        {CALL_READ, FILE_COUNT, .size = 4096},
        {CALL_WRITE, FILE_WAL, .size = WINDOW_WRITE_SIZE + 4096},
        {CALL_WRITE, FILE_WAL, .size = 100},
        {CALL_WRITE, FILE_DATABASE, .size = 4096}, /* outside a checkpoint */
        {CALL_WRITE, FILE_COPY, .size = 4096},     /* outside a backup */
        {.number = CALL_RANDOM + 1},
        {CALL_DONE, .result = OUTCOME_COUNT},
        {CALL_DONE, .result = OUTCOME_IO_ERROR},
        {CALL_DONE, .report.pages = UINT32_MAX},
        {CALL_DONE, .report.free_pages = 1},
        {CALL_DONE, .report.wal_pages = UINT32_MAX},
        {CALL_DONE, .size = 3},        /* which are no rows */
        {CALL_DONE, .report.more = 1}, /* after no rows */
    };

    begin();
    bed.config.storage.scrub_kib_per_s = 0;
    for (size_t i = 0; i < ARRAY_SIZE(lies); i++) {
        lie = lies[i];
        meddle = lie_once;
        assert_int_equal(bed_count(&bed, TABLE_QUEUE), 1);
        assert_int_equal(bed.status.worker_restarts, i + 1);
        bed_run_for_s(&bed, 20);
    }
    end(1);
}

TEST(the_worker_that_ships_has_no_faults_in_it)
{
    struct bytes marker = BYTES_OF("keelmq-fault");

    assert_non_null(memmem(bed_faulty_program().data, bed_faulty_program().size, marker.data, marker.size));
    assert_null(memmem(child_sandbox_program().data, child_sandbox_program().size, marker.data, marker.size));
}
