# The release that the page of `make web` downloads, signed with a throwaway key. docs/hosting.md describes the site.

PACKAGES_signing := minisign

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

build/web/THIRD-PARTY.txt: build/dist/THIRD-PARTY.txt
	@mkdir -p $(@D) && cp $< $@
