# The `keelmq` command, as shipped (host) and under sanitizers (asan, tsan).

HOST_VARIANTS := host asan tsan

CFLAGS_LINUX := -D_GNU_SOURCE -pthread $(call openssl_include,host)
CFLAGS_host := $(CFLAGS_LINUX) -O2
CFLAGS_asan := $(CFLAGS_LINUX) -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CFLAGS_tsan := $(CFLAGS_LINUX) -O1 -fsanitize=thread

LIBRARY_SOURCES := $(CORE_SOURCES) $(call sources,image linux)
TOOL_SOURCES := $(call sources,tool)

# $(call link_host,VARIANT,MORE LIBRARIES)
link_host = $(call quiet,LD)$(CC) $(CFLAGS_$1) -fuse-ld=lld -Wl,--gc-sections $(filter %.o %.a,$^) \
    $(addprefix -Xlinker ,$(LTO_LDFLAGS)) $(call openssl_libraries,host) $2 -o $@

define host_rules
$(call compile_rules,$1,host)

build/$1/libkeelmq.a: $(call objects,$1,$(LIBRARY_SOURCES))
	$$(call quiet,AR)rm -f $$@ && $$(AR) qcs --thin $$@ $$^

build/$1/keelmq: $(call objects,$1,$(TOOL_SOURCES)) build/$1/libkeelmq.a
	$$(call link_host,$1)
endef
$(foreach variant,$(HOST_VARIANTS),$(eval $(call host_rules,$(variant))))

# The sanitizers' run-time libraries come with the test packages.
$(foreach variant,asan tsan,$(call objects,$(variant),$(LIBRARY_SOURCES) $(TOOL_SOURCES))): | build/packages/test

build/keelmq: build/host/keelmq
	$(call quiet,CP)cp -f $< $@
