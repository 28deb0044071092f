// node tests/web/screenshots.mjs FOLDER: draws each view of the page, to be looked at. readme.png is the README's.

import { join } from "node:path";
import { after, test } from "node:test";

import { closeBrowser, openPage } from "./site.mjs";
import { download, drop, initFolder, input, makeCertificates, openSections, openssl, see } from "./steps.mjs";

const FOLDER = process.argv[2];
const DESK = { width: 1200, height: 904 };
const PHONE = { width: 375, height: 740 };

const LOOKS = {
    light: { viewport: DESK },
    dark: { viewport: DESK, colorScheme: "dark" },
    phone: { viewport: PHONE, locale: "de" },
    japanese: { viewport: DESK, locale: "ja" },
};

after(closeBrowser);

test("readme", async (t) => {
    const page = await openPage(t, { viewport: DESK });
    const file = initFolder(t, "--host", "mqtt.example.com");

    await drop(page, file("server.pem"), file("server.key"), file("ca.pem"));
    await page.fill("#image-name", "fleet");
    await page.locator("#image-name").blur();
    await page.waitForSelector(".status.ready");
    await page.evaluate(() => scrollTo(0, 0));
    await page.screenshot({ path: join(FOLDER, "readme.png") });
});

for (const [look, options] of Object.entries(LOOKS)) {
    test(look, async (t) => {
        const page = await openPage(t, options);
        const file = initFolder(t);

        async function draw(view) {
            await page.evaluate(() => scrollTo(0, 0));
            const fullPage = await page.locator("dialog").count() === 0;

            await page.screenshot({ path: join(FOLDER, `${look}-${view}.png`), fullPage });
        }

        await page.waitForSelector(".verified");
        await draw("start");

        await page.check("#mode-static");
        await input(page, "network.address").fill("192.0.2.300/24");
        openssl("pkey", "-in", initFolder(t)("server.key"), "-aes128", "-passout", "pass:x", "-out", file("other.key"));
        await drop(page, file("server.pem"), file("other.key"), { name: "notes.txt", text: "?" });
        await page.fill("#passphrase input", "x");
        await draw("passphrase");
        await page.keyboard.press("Enter");
        await page.waitForSelector("#choose-problems .error");
        await draw("errors");

        await page.check("#mode-dhcp");
        await page.click(".step .buttons.end .link");
        await makeCertificates(page, "mqtt.example.com");
        await download(page, "#download");
        await page.check("#platform-Proxmox");
        await draw("downloaded");

        await page.click("#try");
        await page.waitForSelector("#emulator-verdict .success");
        await page.keyboard.press("s");
        await see(page, ".emulator-lines", /heap/);
        await draw("emulator");
        await page.keyboard.press("Escape");

        await openSections(page, "plain", "acl");
        await input(page, "plain.port").fill("70000");
        await page.waitForSelector("[aria-invalid=true]");
        await draw("mistake");
        await input(page, "plain.port").fill("");
        await page.click("#add-acl");
        await page.keyboard.type("role:device");
        await input(page, "acl.publish.0").fill("alarms/{id}");
        await page.fill("#tester-client", "pump-7");
        await page.fill("#tester-topic", "alarms/pump-7");
        await page.waitForSelector("#tester-answer .success");
        await draw("advanced");
    });
}
