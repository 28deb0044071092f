#include "base/json.h"
#include "tests/unit/support/test.h"

static uint8_t memory[256];

TEST(values_are_nested_and_parted_by_commas)
{
    struct writer out = writer_of(memory, sizeof memory);

    json_begin_object(&out, NULL);
    json_begin_array(&out, "list");
    json_unsigned(&out, NULL, UINT64_MAX);
    json_signed(&out, NULL, INT64_MIN);
    json_string(&out, NULL, "[");
    json_string(&out, NULL, NULL);
    json_begin_object(&out, NULL);
    json_end_object(&out);
    json_end_array(&out);
    json_bool(&out, "yes", true);
    json_hex(&out, "hex", BYTES_OF("\x01\xfe"));
    json_date(&out, "date", 86400);
    json_format(&out, "text", "%d\"", 7);
    json_end_object(&out);
    assert_bytes_equal(writer_bytes(&out),
                       BYTES_OF("{\"list\":[18446744073709551615,-9223372036854775808,\"[\",null,{}],\"yes\":true,"
                                "\"hex\":\"01fe\",\"date\":\"1970-01-02T00:00:00Z\",\"text\":\"7\\\"\"}"));
}

TEST(any_bytes_stay_text)
{
    struct writer out = writer_of(memory, sizeof memory);

    json_bytes(&out, NULL, BYTES_OF("\"\\\n\0\x1b\x7f\xc2\x9b\xe2\x80\xa8\xc3\xa9\xff\xed\xa0\x80\xc3"));
    assert_bytes_equal(writer_bytes(&out), BYTES_OF("\"\\\"\\\\\\n\\u0000\\u001b\\u007f\\u009b\\u2028\xc3\xa9"
                                                    "\\\\xff\\\\xed\\\\xa0\\\\x80\\\\xc3\""));
}

TEST(a_document_that_does_not_fit_fails)
{
    for (size_t room = 0; room <= 10; room++) {
        struct writer out = writer_of(memory, room);

        json_bytes(&out, "k", BYTES_OF("a\"b"));
        assert_int_equal(out.failed, room < 10);
    }
}
