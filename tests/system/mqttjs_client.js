// node mqttjs_client.js URL VERSION FOLDER: answers one message on js/request, on js/reply.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const mqtt = require("mqtt");

async function main(url, version, folder) {
    const read = (name) => fs.readFileSync(path.join(folder, name));
    const tls = url.startsWith("wss:") && {ca: read("ca.pem"), cert: read("service.pem"), key: read("service.key")};
    const client = await mqtt.connectAsync(url, {protocolVersion: Number(version), reconnectPeriod: 0, ...tls});
    const request = new Promise((resolve) => client.once("message", (_, payload) => resolve(payload)));

    await client.subscribeAsync("js/request", {qos: 1});
    console.log("subscribed");
    await client.publishAsync("js/reply", (await request).reverse(), {qos: 2});
    await client.endAsync();
}

main(...process.argv.slice(2));
