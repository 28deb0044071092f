# The release in the page, and the page in the release. docs/hosting.md describes the site.
#
# `make web` signs its template with a throwaway key.

PACKAGES_signing := minisign
PACKAGES_page-parts := wasi-libc libclang-rt-19-dev-wasm32 seabios

# Outside build/web, so that publishing the site does not publish the secret half.
THROWAWAY_KEY := build/throwaway/minisign
THROWAWAY_PUBLIC = $$(sed -n 2p $(THROWAWAY_KEY).pub)

web: build/web/publisher.js build/web/release/SHA256SUMS.minisig build/web/THIRD-PARTY.txt

$(THROWAWAY_KEY).pub: | build/packages/signing
	@mkdir -p $(@D)
	$(call quiet,KEY)minisign -G -W -f -p $@ -s $(THROWAWAY_KEY).key >/dev/null

build/web/publisher.js: mk/release/publisher.sh $(THROWAWAY_KEY).pub src/base/version.h
	@mkdir -p $(@D)
	$(call quiet,GEN)$< "$(THROWAWAY_PUBLIC)" true $(VERSION) >$@

build/web/release/SHA256SUMS.minisig: build/template.iso $(THROWAWAY_KEY).pub
	@mkdir -p $(@D) && cp $< $(@D) && cd $(@D) && sha256sum $(<F) >SHA256SUMS
	$(call quiet,SIGN)minisign -S -s $(THROWAWAY_KEY).key -m $(basename $@) -t 'keelmq-$(VERSION) local build'

# The site hands out the ISO too, so it has the licences of a whole release.
build/web/THIRD-PARTY.txt: $(NOTICES_NEEDS) mk/release/v86-parts.txt $(NODE_MODULES) | build/packages/page-parts
	@mkdir -p $(@D)
	$(call quiet,GEN)$(RELEASE_ENVIRONMENT) $(PYTHON) $< --with-page >$@

# RELEASE_KEY is the line of base64 in the publisher's minisign.pub. `make release` sets it.
build/dist/keelmq-web.tar.gz: mk/release/page.sh web
	@mkdir -p $(@D)
	$(call quiet,TAR)$(RELEASE_ENVIRONMENT) $< build/web $@ $(VERSION) '$(RELEASE_KEY)'

RELEASE_FILES += build/dist/keelmq-web.tar.gz build/web/THIRD-PARTY.txt

release-check: $(NODE_MODULES) | build/packages/page-parts
