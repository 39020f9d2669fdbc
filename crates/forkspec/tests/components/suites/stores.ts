import { defineEnvironment } from "forkspec";
import { mail, s3 } from "forkspec/components";

export const files = s3({ image: `${process.env.REGISTRY}/minio:1`, buckets: ["uploads"] });

export const env = defineEnvironment({
  name: "stores",
  services: { smtp: mail({ image: `${process.env.REGISTRY}/mailpit:1`, port: 2525 }), files },
});

export default env.project();
