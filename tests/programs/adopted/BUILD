cc_binary(
    name = "hello",
    srcs = ["answer.c", "hello.cc"],
)
