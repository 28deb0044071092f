# The tool's code for the builder page: image/ and web/core/, as a WebAssembly module with no imports.

PACKAGES_wasm := wasi-libc libclang-rt-19-dev-wasm32

WASM_OWN_SOURCES := $(call sources,web/core)
WASM_SOURCES := $(call sources,src/base src/config src/crypto src/kit src/mqtt image) src/broker/acl.c

CFLAGS_wasm := --target=wasm32-wasi -nostdlibinc -isystem /usr/include/wasm32-wasi $(call openssl_include,wasm) \
    -Os -g0 -mbulk-memory -fno-stack-protector -ftrivial-auto-var-init=zero

# Without the first, sscanf would want standard error, to say that it cannot read a long double.
WASI_LIBRARIES := $(addprefix /usr/lib/wasm32-wasi/,libc-printscan-long-double.a libc.a libwasi-emulated-getpid.a)

# The stack comes first, so that it traps where it would overflow.
WASM_LDFLAGS := --no-entry --stack-first -z stack-size=1048576 --max-memory=268435456 --strip-all --fatal-warnings

build/deps/wasm/openssl.stamp: mk/recipes/openssl-wasm.sh | build/packages/build build/packages/wasm
	@mk/dependency.sh openssl-wasm wasm $(basename $@) && touch $@

$(eval $(call compile_rules,wasm,wasm))

$(patsubst %,build/tidy/%.ok,$(WASM_OWN_SOURCES)): build/deps/wasm/openssl.stamp

build/wasm/libkeelmq.a: $(call objects,wasm,$(WASM_SOURCES))
	$(call quiet,AR)rm -f $@ && $(AR) qcs --thin $@ $^

build/wasm/keelmq.wasm: $(call objects,wasm,$(WASM_OWN_SOURCES)) build/wasm/libkeelmq.a mk/wasm.mk
	$(call quiet,LD)wasm-ld-19 $(WASM_LDFLAGS) $(filter %.o %.a,$^) build/deps/wasm/openssl/lib/libcrypto.a \
	    $(WASI_LIBRARIES) $$($(CC) --target=wasm32-wasi -print-libgcc-file-name) -o $@

build/web/keelmq.wasm: build/wasm/keelmq.wasm
	@mkdir -p $(@D) && cp $< $@

web: build/web/keelmq.wasm

# By this, Node knows that the site's scripts are modules.
build/package.json:
	@mkdir -p $(@D) && echo '{"type": "module"}' >$@

test-web: build/template.iso build/package.json
