import { defineConfig } from "@playwright/test";
import { sharedConfig } from "../config";

export default defineConfig(sharedConfig("web 127.0.0.1"));
