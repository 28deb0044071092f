# Installing, the Debian package, and the signed release. docs/release.md describes them.

PACKAGES_release := minisign git python3 dpkg-dev
PACKAGES_release-test := minisign git python3 dpkg-dev man-db zsh systemd

PREFIX ?= /usr/local

# Whoever builds the package answers for it.
export DEB_MAINTAINER := $(or $(DEB_MAINTAINER),$(shell mk/release/maintainer.sh))

VERSION := $(shell sed -n 's/.*KEELMQ_VERSION "\(.*\)"/\1/p' src/base/version.h)
DEB := build/dist/keelmq_$(VERSION)_$(shell dpkg --print-architecture 2>/dev/null).deb
RELEASE_FOLDER := build/release/keelmq-$(VERSION)

# What a release holds, besides the files that describe it. Any makefile may add to this.
RELEASE_FILES += build/template.iso $(KERNELS) build/dist/keelmq $(DEB) LICENSE

# SOURCE:PLACE, under the prefix. The tool looks for what it boots in ../lib/keelmq.
INSTALLED := build/dist/keelmq:bin/keelmq \
    $(foreach file,build/template.iso $(KERNELS),$(file):lib/keelmq/$(notdir $(file))) \
    mirror/keelmq_mirror.py:bin/keelmq-mirror mirror/nginx.conf:share/doc/keelmq/mirror/nginx.conf \
    $(foreach unit,keelmq-mirror.service keelmq-mirror.timer,mirror/$(unit):lib/systemd/system/$(unit)) \
    build/dist/keelmq.1.gz:share/man/man1/keelmq.1.gz \
    build/dist/completion.bash:share/bash-completion/completions/keelmq \
    build/dist/completion.zsh:share/zsh/$(if $(filter /usr /usr/,$(PREFIX)),vendor-completions,site-functions)/_keelmq \
    LICENSE:share/doc/keelmq/copyright build/dist/THIRD-PARTY.txt:share/doc/keelmq/THIRD-PARTY.txt \
    $(foreach file,README.md $(sort $(wildcard SECURITY.md docs/*.* monitoring/*.*)),$(file):share/doc/keelmq/$(file))
INSTALLED_SOURCES := $(foreach pair,$(INSTALLED),$(firstword $(subst :, ,$(pair))))

RELEASE_ENVIRONMENT := SOURCE_DATE_EPOCH=$(SOURCE_DATE_EPOCH) FONT_FOLDER=$(FONT_FOLDER) PYTHONDONTWRITEBYTECODE=1

build/dist/keelmq: build/keelmq
	@mkdir -p $(@D)
	$(call quiet,STRIP)$(OBJCOPY) --strip-all $< $@

build/dist/keelmq.1.gz: build/keelmq
	@mkdir -p $(@D)
	$(call quiet,MAN)$< manual >$(basename $@) && gzip --force --no-name --best $(basename $@)

build/dist/completion.%: build/keelmq
	@mkdir -p $(@D)
	$(call quiet,GEN)$< completion $* >$@

NOTICES_NEEDS := mk/release/notices.py mk/release/components.py build/template.iso

build/dist/THIRD-PARTY.txt: $(NOTICES_NEEDS)
	@mkdir -p $(@D)
	$(call quiet,GEN)$(RELEASE_ENVIRONMENT) $(PYTHON) $< >$@

# Its name changes with the maintainer, so that the package is made again.
MAINTAINER_STAMP := build/dist/maintainer-$(firstword $(shell printf %s '$(subst ',,$(DEB_MAINTAINER))' | cksum))

$(MAINTAINER_STAMP):
	@mkdir -p $(@D) && rm -f $(@D)/maintainer-* && touch $@

$(DEB): mk/release/deb.sh mk/release/install.sh mk/release.mk $(MAINTAINER_STAMP) $(INSTALLED_SOURCES)
	$(call quiet,DEB)$(RELEASE_ENVIRONMENT) $< $@ $(VERSION) '$(qemu_$(HOST_ARCH))' \
	    $(subst site-functions,vendor-completions,$(INSTALLED))

.PHONY: install uninstall deb release release-check release-unsigned reproducible refresh-sources test-release

install: $(INSTALLED_SOURCES) ## install the tool, kernels, template ISO and manual under PREFIX, within DESTDIR
	@mk/release/install.sh add '$(DESTDIR)$(PREFIX)' $(INSTALLED)

uninstall: ## remove them again
	@mk/release/install.sh remove '$(DESTDIR)$(PREFIX)' $(INSTALLED)

deb: $(DEB) ## build a Debian package of the same files
	@echo $<

release: | build/packages/release ## build a release from the last commit, and sign it with MINISIGN_KEY=FILE
	@mk/release/release.sh sign '$(RELEASE_FOLDER)' '$(MINISIGN_KEY)'

reproducible: | build/packages/release ## build the release twice and compare every byte; AGAINST=FOLDER builds once
	@mk/release/release.sh compare '$(RELEASE_FOLDER)' '$(AGAINST)'

release-check: | build/packages/build build/packages/iso build/packages/fonts ## fail if Debian has a newer dependency
	@$(RELEASE_ENVIRONMENT) $(PYTHON) mk/release/currency.py

refresh-sources: ## fetch Debian's newest sources of the libraries
	@for package in openssl musl sqlite3; do mk/release/source.sh $$package refresh || exit; done
	@rm -rf build/deps

# The second expansion sees what later makefiles have added.
.SECONDEXPANSION:
release-unsigned: $$(RELEASE_FILES)
	@$(RELEASE_ENVIRONMENT) $(PYTHON) mk/release/assemble.py $(VERSION) '$(RELEASE_FOLDER)' $^

RELEASE_TEST_NEEDS := $$(RELEASE_FILES) build/packages/release-test

test-system: $(RELEASE_TEST_NEEDS)

# Unpacked and not installed, since installing it would start a server on port 80.
build/nginx/usr/sbin/nginx: | build/packages/release-test
	$(call quiet,NGINX)rm -rf build/nginx && mkdir build/nginx && cd build/nginx && apt-get -qq download nginx && \
	    dpkg-deb -x nginx_*.deb .

test-release: $(RELEASE_TEST_NEEDS) build/nginx/usr/sbin/nginx ## release and install from a clone, and with dpkg
	$(PYTHON) -m pytest $(patsubst %,tests/system/test_%.py,release install mirror) -m matrix $(PYTEST_ARGS)
