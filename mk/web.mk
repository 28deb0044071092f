# The page that builds an ISO in the browser. docs/web.md describes it.
#
# Whatever else belongs on the site is a prerequisite of `web`, added by the file that makes it.

PACKAGES_web-test := chromium-headless-shell unzip
PACKAGES_web-screenshots := pngquant fonts-wqy-microhei

NODE_MODULES := node_modules/.package-lock.json
WEB_SOURCES := $(wildcard web/src/*.ts web/src/*/*.ts)
WEB_COPIES := $(addprefix build/,$(wildcard web/*.html web/*.svg web/css/*.css web/lang/*.json))
WEB_FONTS := $(patsubst %,build/web/fonts/%-wght-normal.woff2,inter-latin inter-latin-ext inter-cyrillic jetbrains-mono-latin)

.PHONY: web test-web web-screenshots lint-web

web: build/web/js/main.js $(WEB_COPIES) $(WEB_FONTS) ## build the page that makes an ISO, into build/web

build/web/js/main.js: $(WEB_SOURCES) web/lang/en.json web/tsconfig.json $(NODE_MODULES)
	$(call quiet,TSC)rm -rf $(@D) && node_modules/.bin/tsc -p web

$(WEB_COPIES): build/%: %
	@mkdir -p $(@D) && cp $< $@

$(WEB_FONTS): $(NODE_MODULES)
	@mkdir -p $(@D) && cp node_modules/@fontsource-variable/*/files/$(@F) $@

# WEB_TESTS='simple drop' picks files of tests/web.
test-web: web build/keelmq build/packages/test build/packages/web-test ## test the page in Chromium, and its ISO in QEMU
	node --test-reporter=spec tests/web/run.mjs $(WEB_TESTS)

test: test-web

web-screenshots: web build/keelmq build/packages/web-test build/packages/web-screenshots ## draw each view, and the README's picture
	node tests/web/screenshots.mjs build/screenshots
	pngquant --force --strip --nofs --speed 1 --output docs/page.png 128 build/screenshots/readme.png

lint: lint-web

lint-web: $(NODE_MODULES)
	@node_modules/.bin/tsc -p web --noEmit
	@node_modules/.bin/eslint --max-warnings 0 web tests eslint.config.mjs
