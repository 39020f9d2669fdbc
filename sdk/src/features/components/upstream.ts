/** The makers' own images, which components use unless they are given others. */

const KUBERNETES = "registry.k8s.io";

export const UPSTREAM = {
  mailpit: "axllent/mailpit:v1.30.1",
  // MinIO has taken its images off the default registry.
  minio: "quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z",
  etcd: `${KUBERNETES}/etcd:3.6.5-0`,
  apiServer: `${KUBERNETES}/kube-apiserver:v1.34.3`,
  controllers: `${KUBERNETES}/kube-controller-manager:v1.34.3`,
} as const;

/** One set from Supabase's self-hosting set-up. Move them together. */
export const SUPABASE = {
  db: { 15: "supabase/postgres:15.8.1.085", 17: "supabase/postgres:17.6.1.084" },
  auth: "supabase/gotrue:v2.186.0",
  rest: "postgrest/postgrest:v14.5",
  realtime: "supabase/realtime:v2.78.15",
  storage: "supabase/storage-api:v1.44.2",
  gateway: "kong:2.8.1",
} as const;
