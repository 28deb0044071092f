# The page that builds an ISO in the browser. docs/web.md describes it.
#
# Whatever else belongs on the site is a prerequisite of `web`, added by the file that makes it.

PACKAGES_web-test := chromium

NODE_MODULES := node_modules/.package-lock.json
WEB_SOURCES := $(wildcard web/src/*.ts web/src/*/*.ts)
WEB_COPIES := $(addprefix build/,$(wildcard web/*.html web/*.svg web/css/*.css web/lang/*.json))

.PHONY: web test-web lint-web

web: build/web/js/main.js $(WEB_COPIES) ## build the page that makes an ISO, into build/web

build/web/js/main.js: $(WEB_SOURCES) web/tsconfig.json $(NODE_MODULES)
	$(call quiet,TSC)rm -rf $(@D) && node_modules/.bin/tsc -p web

$(WEB_COPIES): build/%: %
	@mkdir -p $(@D) && cp $< $@

# WEB_TESTS='simple drop' picks files of tests/web.
test-web: web build/keelmq build/packages/test build/packages/web-test ## test the page in Chromium, and its ISO in QEMU
	node tests/web/run.mjs $(WEB_TESTS)

test: test-web

lint: lint-web

lint-web: $(NODE_MODULES)
	@node_modules/.bin/tsc -p web --noEmit
	@node_modules/.bin/eslint --max-warnings 0 web tests eslint.config.mjs
