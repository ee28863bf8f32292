openapi: 3.1.0
info:
  title: backlot
  version: "1"
  description: >-
    Video with sound, from a prompt and optional first and last frames. The routes also take the requests of OpenAI's,
    Dynamo's, vLLM-Omni's, SGLang's and MiniMax's clients. A number may be sent as a string, and a null or empty value
    counts as absent.
security:
  - key: []
  - {}

paths:
  /v1/videos:
    post:
      operationId: createVideo
      summary: Make a video
      description: >-
        Answers at once with the queued job. It waits for the video instead if the request has `Prefer: wait`, or is
        JSON with a top-level `nvext`, `response_format`, `output_format` or `stream`.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: Prefer, in: header, schema: {type: string, enum: [respond-async, wait]}}
      requestBody: {$ref: "#/components/requestBodies/Submission"}
      responses:
        "200":
          description: The job.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Video"}}
            text/event-stream: {}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listVideos
      summary: List jobs
      description: >-
        A job must pass every filter. A page ends early once its jobs come to 4 MiB, so follow has_more. Any other query
        parameter is refused.
      parameters:
        - {name: after, in: query, description: The last_id of the page before., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 100, default: 20}}
        - {name: order, in: query, schema: {type: string, enum: [asc, desc], default: desc}}
        - {name: status, in: query, schema: {type: string, enum: [queued, in_progress, completed, failed]}}
        - {name: model, in: query, description: Any name of a profile., schema: {type: string}}
        - name: q
          in: query
          description: Words that must each occur in a prompt or a metadata value, in any case, or be the id.
          schema: {type: string}
        - name: metadata
          in: query
          description: "As metadata[KEY]=VALUE. Each value must be exactly the job's."
          style: deepObject
          explode: true
          schema: {type: object, additionalProperties: {type: string}}
        - {name: created_after, in: query, description: "Unix seconds or an ISO date, inclusive.", schema: {type: string}}
        - {name: created_before, in: query, description: "Unix seconds or an ISO date, exclusive.", schema: {type: string}}
        - name: partial
          in: query
          description: Answer after about 250 ms. The page may then be short or empty, and last_id says where to go on.
          schema: {type: boolean, default: false}
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [object, data, first_id, last_id, has_more]
                properties:
                  object: {const: list}
                  data: {type: array, items: {$ref: "#/components/schemas/Video"}}
                  first_id: {type: [string, "null"]}
                  last_id: {type: [string, "null"]}
                  has_more: {type: boolean}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/sync:
    post:
      operationId: createVideoAndWait
      summary: Make a video, and answer with the file
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {$ref: "#/components/requestBodies/Submission"}
      responses:
        "200":
          description: The video.
          headers:
            X-Request-Id: {required: true, description: The job's id., schema: {type: string}}
            X-Model: {required: true, schema: {type: string}}
            X-Inference-Time-S: {required: true, schema: {type: number}}
            X-Stage-Durations: {required: true, description: "JSON, in seconds.", schema: {type: string}}
            X-Takes: {description: "The ids of all takes, if there are several.", schema: {type: string}}
            X-Warnings: {description: "The codes of the job's warnings, if it has any.", schema: {type: string}}
          content: {video/mp4: {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/extensions:
    post:
      operationId: extendVideo
      summary: Make a longer video, by continuing a finished one from its last frame
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Extension"}}
          multipart/form-data: {schema: {$ref: "#/components/schemas/Extension"}}
      responses:
        "200": {$ref: "#/components/responses/Video"}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getVideo
      summary: Read a job
      responses:
        "200": {$ref: "#/components/responses/Video"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteVideo
      summary: Cancel a job if need be, and remove it with its files
      responses:
        "200":
          description: It is gone.
          content:
            application/json:
              schema:
                type: object
                required: [id, object, deleted]
                properties: {id: {type: string}, object: {const: video.deleted}, deleted: {const: true}}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: cancelVideo
      summary: Cancel a job, and keep its record
      responses:
        "200": {$ref: "#/components/responses/Video"}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}/continue:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: continueVideo
      summary: Let a job go past its pause
      responses:
        "200": {$ref: "#/components/responses/Video"}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}/rerun:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: rerunVideo
      summary: Make a new job like this one, with any fields changed
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: false
        content:
          application/json: {schema: {$ref: "#/components/schemas/Changes"}}
      responses:
        "200": {$ref: "#/components/responses/Video"}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}/events:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: followVideo
      summary: Follow a job
      responses:
        "200":
          description: The video object at each change, and then `[DONE]`. Only the last has the prompts.
          content: {text/event-stream: {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}/inputs/{n}:
    parameters:
      - $ref: "#/components/parameters/Id"
      - {name: n, in: path, required: true, description: "From 0: a first frame before a last, or in the order of `references`.", schema: {type: integer, minimum: 0}}
    get:
      operationId: downloadInput
      summary: See an input as the model was given it
      responses:
        "200":
          description: A keyframe at the video's size, or the part of a reference that is used, at the size that the model sees.
          content: {image/png: {}, video/mp4: {}, audio/wav: {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}/content:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: downloadVideo
      summary: Download a video, another format of it, or a picture or the sound of it
      description: 404 until the job has ended, 422 if it failed, and 410 once it has expired.
      parameters:
        - name: variant
          in: query
          description: One of these, or the name of one of the job's formats. A preview needs no finished job.
          schema: {type: string, examples: [video, thumbnail, poster, spritesheet, last_frame, audio, preview], default: video}
        - name: redirect
          in: query
          description: Answer with the object store's own URL for the video, if it has one.
          schema: {type: boolean, default: false}
        - {name: token, in: query, description: Stands in for a key. It is part of the job's link., schema: {type: string}}
        - {name: Range, in: header, description: One range of the video., schema: {type: string, examples: [bytes=0-99]}}
      responses:
        "200":
          description: The file.
          content: &files {video/mp4: {}, video/quicktime: {}, video/webm: {}, audio/wav: {}, image/webp: {}, image/jpeg: {}, image/png: {}}
        "206":
          description: Part of the video.
          headers: {Content-Range: {required: true, schema: {type: string}}}
          content: *files
        "302":
          description: A presigned URL.
          headers: {Location: {required: true, schema: {type: string}}}
        "304": {description: If-None-Match names the file's ETag.}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}/webhook:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getWebhook
      summary: See how the delivery of a job's webhook went
      responses:
        "200": {$ref: "#/components/responses/Webhook"}
        default: {$ref: "#/components/responses/Error"}

  /v1/videos/{id}/webhook/replay:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: replayWebhook
      summary: Send a job's webhook again
      responses:
        "200": {$ref: "#/components/responses/Webhook"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sequences:
    post:
      operationId: createSequence
      summary: Make one video of many shots
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Sequence"}}
      responses:
        "200": {$ref: "#/components/responses/Video"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sequences/{id}/retake:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: retakeSequence
      summary: Make a new sequence with shots changed, added, moved or removed
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: false
        content:
          application/json: {schema: {$ref: "#/components/schemas/Retake"}}
      responses:
        "200": {$ref: "#/components/responses/Video"}
        default: {$ref: "#/components/responses/Error"}

  /v1/batches:
    post:
      operationId: createBatch
      summary: Check many requests, and accept all or none
      description: A refusal also has `errors`, with the index, param, code and message of up to 100 requests.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: dry_run, in: query, description: Only check., schema: {type: boolean, default: false}}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/BatchRequest"}}
      responses:
        "200":
          description: The batch, or the count that was checked.
          content:
            application/json:
              schema:
                anyOf:
                  - $ref: "#/components/schemas/Batch"
                  - {type: object, required: [object, total], properties: {object: {const: batch.check}, total: {type: integer}}}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listBatches
      summary: List batches
      parameters:
        - {name: after, in: query, description: The last_id of the page before., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 100, default: 20}}
        - {name: order, in: query, schema: {type: string, enum: [asc, desc], default: desc}}
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [object, data, first_id, last_id, has_more]
                properties: {data: {type: array, items: {$ref: "#/components/schemas/Batch"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/batches/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: getBatch
      summary: Read a batch
      responses:
        "200": {$ref: "#/components/responses/Batch"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteBatch
      summary: Cancel a batch if need be, and remove it. Its videos stay
      responses:
        "200":
          description: It is gone.
          content:
            application/json:
              schema: {type: object, required: [id, object, deleted], properties: {object: {const: batch.deleted}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/batches/{id}/items:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: listBatchItems
      summary: See what has come of each request
      parameters:
        - {name: after, in: query, description: The last index of the page before., schema: {type: integer, minimum: 0, maximum: 10000}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 1000, default: 100}}
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema:
                type: object
                required: [object, data, has_more]
                properties:
                  data:
                    type: array
                    items:
                      type: object
                      required: [index, status, video_id, error]
                      properties:
                        index: {type: integer}
                        status: {enum: [queued, in_progress, completed, failed, cancelled]}
                        video_id: {type: [string, "null"], description: Null until it has been fed to the queue.}
                        error: {$ref: "#/components/schemas/JobError"}
        default: {$ref: "#/components/responses/Error"}

  /v1/batches/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: cancelBatch
      summary: Stop all of a batch that has not finished
      responses:
        "200": {$ref: "#/components/responses/Batch"}
        default: {$ref: "#/components/responses/Error"}

  /v1/batches/{id}/retry:
    parameters: [{$ref: "#/components/parameters/Id"}]
    post:
      operationId: retryBatch
      summary: Run an ended batch's failed and cancelled requests again
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      responses:
        "200": {$ref: "#/components/responses/Batch"}
        default: {$ref: "#/components/responses/Error"}

  /v1/assets:
    post:
      operationId: createAsset
      summary: Keep a picture, a video or a sound, for requests to name
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {$ref: "#/components/requestBodies/Asset"}
      responses:
        "200": {$ref: "#/components/responses/Asset"}
        default: {$ref: "#/components/responses/Error"}
    get:
      operationId: listAssets
      summary: List the tenant's assets
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 100, default: 20}}
        - {name: after, in: query, description: The id of the last one on the page before., schema: {type: string}}
        - {name: order, in: query, schema: {enum: [asc, desc], default: desc}}
      responses:
        "200":
          description: A page of them.
          content:
            application/json:
              schema:
                type: object
                required: [object, data, first_id, last_id, has_more, used_bytes, quota_bytes]
                properties:
                  object: {const: list}
                  data: {type: array, items: {$ref: "#/components/schemas/Asset"}}
                  first_id: {type: [string, "null"]}
                  last_id: {type: [string, "null"]}
                  has_more: {type: boolean}
                  used_bytes: {type: integer, description: By the assets that this key uploaded.}
                  quota_bytes: {type: [integer, "null"]}
        default: {$ref: "#/components/responses/Error"}

  /v1/assets/{id}:
    parameters: [{$ref: "#/components/parameters/AssetId"}]
    get:
      operationId: getAsset
      summary: Describe an asset
      responses:
        "200": {$ref: "#/components/responses/Asset"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteAsset
      summary: Delete an asset. Jobs that were accepted have their own copies
      responses:
        "200":
          description: It is gone.
          content:
            application/json:
              schema:
                type: object
                required: [id, object, deleted]
                properties: {id: {type: string}, object: {const: asset.deleted}, deleted: {const: true}}
        default: {$ref: "#/components/responses/Error"}

  /v1/assets/{id}/content:
    parameters: [{$ref: "#/components/parameters/AssetId"}]
    get:
      operationId: downloadAsset
      summary: Download an asset
      responses:
        "200":
          description: The file as it was sent.
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}

  /v1/files/upload:
    post:
      operationId: uploadFile
      summary: Keep an asset, as MiniMax's hosted API does
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody: {$ref: "#/components/requestBodies/Asset"}
      responses:
        "200":
          description: The asset, which `mm_file://` and its `file_id` name.
          content:
            application/json:
              schema:
                type: object
                required: [file, base_resp]
                properties:
                  file:
                    allOf:
                      - $ref: "#/components/schemas/Asset"
                      - {required: [file_id], properties: {file_id: {type: integer}}}
                  base_resp: {type: object}
        default: {$ref: "#/components/responses/Error"}

  /v1/tokens:
    post:
      operationId: createToken
      summary: Make a short-lived token, which a web page can show in place of the key
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                expires_in: {type: integer, minimum: 1, maximum: 3600, default: 600, description: Seconds.}
                scopes:
                  type: array
                  minItems: 1
                  default: ["videos:create", "videos:read", "assets:create", live]
                  items:
                    enum: ["videos:create", "videos:read", "videos:list", "videos:delete", "assets:create", "assets:list", "assets:delete", live]
                metadata:
                  description: Every job that the token makes has these pairs, and it sees no job that lacks one.
                  type: object
                  minProperties: 1
                  maxProperties: 16
                  additionalProperties: {type: string, minLength: 1}
      responses:
        "200":
          description: The token.
          content:
            application/json:
              schema:
                type: object
                required: [object, token, expires_at, scopes, metadata]
                properties:
                  object: {const: token}
                  token: {type: string}
                  expires_at: {type: integer}
                  scopes: {type: array, items: {type: string}}
                  metadata: {$ref: "#/components/schemas/Metadata"}
        default: {$ref: "#/components/responses/Error"}

  /v1/usage:
    get:
      operationId: getUsage
      summary: What the caller's tenant has used, and its key's budget
      parameters:
        - &usage_start
          name: start
          in: query
          description: A UTC day, a month, or a Unix time in seconds. By default, the start of the month that the report ends in.
          schema: {type: string, examples: ["2027-01-15", "2027-01"]}
        - &usage_end
          name: end
          in: query
          description: The first day that is left out, in the same forms. By default, tomorrow.
          schema: {type: string}
        - &usage_period {name: period, in: query, schema: {type: string, enum: [day, month], default: month}}
        - &usage_groups
          name: group_by
          in: query
          description: Any of tenant, key, model and one metadata.KEY, with commas between.
          schema: {type: string, examples: ["key,model,metadata.project"]}
        - &usage_format {name: format, in: query, schema: {type: string, enum: [json, csv], default: json}}
      responses:
        "200": {$ref: "#/components/responses/Usage"}
        default: {$ref: "#/components/responses/Error"}

  /v1/loras:
    get:
      operationId: listLoras
      summary: List the names that `loras` may have
      responses:
        "200":
          description: What is in the server's `--lora-dir` now.
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties:
                  object: {const: list}
                  data:
                    type: array
                    items:
                      type: object
                      required: [id, object, name, bytes, created, error]
                      properties:
                        id: {type: string}
                        object: {const: lora}
                        name: {type: string}
                        bytes: {type: integer}
                        created: {type: integer, description: When its file last changed.}
                        error: {type: [string, "null"], description: Why its file cannot be used.}
        default: {$ref: "#/components/responses/Error"}

  /v1/model_info:
    get:
      operationId: getModelInfo
      summary: Read what the default model is, as SGLang's clients do
      responses:
        "200":
          description: The default model. What only a worker knows is null until one has loaded it.
          content:
            application/json:
              schema:
                type: object
                required: [model_path, profile, family, weights, precision, synthetic, demo]
                properties:
                  model_path: {type: string, description: "A value for `model`, and no path."}
                  profile: {type: string}
                  family: {type: string}
                  weights: {type: [string, "null"], description: As in a video's provenance.}
                  precision: {type: [string, "null"]}
                  synthetic: {type: [boolean, "null"], description: "The weights are random, or there are none."}
                  demo: {type: boolean, description: It is the demo model.}
        default: {$ref: "#/components/responses/Error"}

  /v1/models:
    get:
      operationId: listModels
      summary: List the names that `model` may have
      responses:
        "200":
          description: The names.
          content:
            application/json:
              schema:
                type: object
                required: [object, data]
                properties: {object: {const: list}, data: {type: array, items: {$ref: "#/components/schemas/Model"}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/models/{model}:
    get:
      operationId: getModel
      summary: Read one of them
      parameters: [{name: model, in: path, required: true, schema: {type: string, examples: [MiniMax-H3]}}]
      responses:
        "200":
          description: The model.
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        default: {$ref: "#/components/responses/Error"}

  /v2/video_generation:
    post:
      operationId: createTask
      summary: Make a video, as MiniMax's hosted API does
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TaskRequest"}}}
      responses:
        "200":
          description: The job's id, which the /v1 routes take too.
          content:
            application/json:
              schema:
                type: object
                required: [task_id, warnings]
                properties:
                  task_id: {type: string}
                  warnings: {$ref: "#/components/schemas/Warnings"}
                  keyframes: {type: array, items: {enum: [first_frame, last_frame]}}
        references: {$ref: "#/components/schemas/Labels"}
        default: {$ref: "#/components/responses/Error"}

  /v2/video_generation/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    delete:
      operationId: deleteTask
      summary: Cancel an unfinished task, or delete one that has succeeded or failed
      responses:
        "200":
          description: What was done.
          content:
            application/json:
              schema:
                type: object
                required: [task_id, action, status]
                properties:
                  task_id: {type: string}
                  action: {enum: [cancelled, deleted]}
                  status: {enum: [cancelled, deleted]}
        default: {$ref: "#/components/responses/Error"}

  /v2/query/video_generation:
    get:
      operationId: listTasks
      summary: The tasks of the last seven days, newest first
      parameters:
        - {name: page_num, in: query, schema: {type: integer, minimum: 1, default: 1}}
        - {name: page_size, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
        - {name: filter.status, in: query, schema: {$ref: "#/components/schemas/TaskStatus"}}
        - {name: filter.task_ids, in: query, description: Of any age., schema: {type: array, maxItems: 100, items: {type: string}}}
        - {name: filter.model, in: query, schema: {type: string}}
        - {name: filter.task_type, in: query, schema: {enum: [generation, h3_context_ir, regeneration]}}
      responses:
        "200":
          description: One page, and the count of all that match.
          content:
            application/json:
              schema:
                type: object
                required: [items, total]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Task"}}
                  total: {type: integer}
        default: {$ref: "#/components/responses/Error"}

  /v2/query/video_generation/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    get:
      operationId: queryTask
      summary: Read a task, as MiniMax's hosted API does
      responses:
        "200":
          description: The task. That of a video has the other fields of the video object too.
          content:
            application/json:
              schema: {type: object, required: [task], properties: {task: {$ref: "#/components/schemas/Task"}}}
        default: {$ref: "#/components/responses/Error"}

  /v2/h3_context_ir:
    post:
      operationId: createPromptTask
      summary: Have the server's language model write a prompt out, and make no video
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TaskRequest"}}}
      responses:
        "200":
          description: The id of a task that has succeeded, and has the text in content.prompt.
          content:
            application/json:
              schema:
                type: object
                required: [task_id, warnings]
                properties:
                  task_id: {type: string}
                  warnings: {$ref: "#/components/schemas/Warnings"}
        default: {$ref: "#/components/responses/Error"}

  /healthz:
    get:
      operationId: health
      summary: The process is alive. Its field `redis` says what it last saw of Redis
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}

  /readyz:
    get:
      operationId: readiness
      summary: Redis takes writes, and a worker group has its model loaded or is changing it
      security: []
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Error"}

  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      responses:
        "200":
          description: Those that name tenants need an admin key, once any key exists.
          content: {text/plain: {}}

  /admin/api/usage:
    get:
      operationId: getAllUsage
      summary: What all tenants have used, with an admin or a read-only key
      parameters:
        - *usage_start
        - *usage_end
        - *usage_period
        - *usage_groups
        - *usage_format
        - {name: tenant, in: query, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Usage"}
        default: {$ref: "#/components/responses/Error"}

  /admin/api/jobs/cancel:
    post:
      operationId: cancelJobs
      summary: Count or cancel the unfinished jobs that filters find, with an admin key
      parameters: &bulk_parameters
        - {name: q, in: query, description: "Text in the id, prompt, metadata or error.", schema: {type: string}}
        - name: state
          in: query
          description: The last two are for retrying, and the others for cancelling.
          schema: {type: string, enum: [waiting, running, paused, shooting, finishing, failed, cancelled]}
        - {name: priority, in: query, schema: {type: string, enum: [low, normal, high]}}
        - {name: tenant, in: query, schema: {type: string}}
        - {name: profile, in: query, schema: {type: string}}
        - {name: confirm, in: query, description: Without it the jobs are only counted., schema: {type: boolean}}
        - name: as_of
          in: query
          description: From the count; `confirm` and `after` need it. Jobs that arrived or ended later are spared.
          schema: {type: integer, minimum: 1}
        - {name: after, in: query, description: The `next` of the call before., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/BulkAction"}
        default: {$ref: "#/components/responses/Error"}

  /admin/api/jobs/retry:
    post:
      operationId: retryJobs
      summary: Count or retry the failed and cancelled jobs that filters find, with an admin key
      parameters: *bulk_parameters
      responses:
        "200": {$ref: "#/components/responses/BulkAction"}
        default: {$ref: "#/components/responses/Error"}

  /generation-capabilities:
    get:
      operationId: getGenerationCapabilities
      summary: The default model of a live session and its modes, for DreamVerse's page
      security: []
      responses:
        "200":
          description: The modes.
          content:
            application/json:
              schema:
                type: object
                required: [model_id, modes]
                properties:
                  model_id: {type: string}
                  modes: {type: array, items: {enum: [t2va, fl2va]}}
        default: {$ref: "#/components/responses/Error"}

  /creation-capabilities:
    get:
      operationId: getCreationCapabilities
      summary: What a live session of each model may ask for, for DreamVerse's page
      security: []
      responses:
        "200":
          description: The choices of each model. At the top level are those of any.
          content:
            application/json:
              schema:
                type: object
                required: [model_ids, models]
                properties:
                  model_ids: {type: array, items: {type: string}}
                  models:
                    type: object
                    additionalProperties:
                      type: object
                      required: [generation_modes, unsupported_generation_modes, aspect_ratios, resolutions, duration_sec]
        default: {$ref: "#/components/responses/Error"}

  /status:
    get:
      operationId: poolStatus
      summary: The groups and the line of live sessions, as DreamVerse's page reads them
      security: []
      responses:
        "200":
          description: It calls a group a GPU.
          content:
            application/json:
              schema:
                type: object
                required: [total_gpus, available_gpus, queue_size, gpu_status]
                properties:
                  total_gpus: {type: integer}
                  available_gpus: {type: integer}
                  stopping_gpus: {type: integer, description: Groups whose worker is shutting down.}
                  queue_size: {type: integer}
                  gpu_status: {type: object}
                  model_ids: {type: array, items: {type: string}, description: The profiles that a session may choose.}
                  default_model_id: {type: string, description: The one that a session gets if it names none.}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: Needed once the server has any key.}

  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
    AssetId: {name: id, in: path, required: true, description: Its id or its name., schema: {type: string}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: The same key with the same request gives the same job, and with another request a 422.
      schema: {type: string}

  requestBodies:
    Asset:
      required: true
      content:
        multipart/form-data: {schema: {$ref: "#/components/schemas/AssetUpload"}}
        application/json: {schema: {$ref: "#/components/schemas/AssetUpload"}}
    Submission:
      required: true
      content:
        application/json: {schema: {$ref: "#/components/schemas/Submission"}}
        multipart/form-data: {schema: {$ref: "#/components/schemas/Submission"}}
        application/x-www-form-urlencoded: {schema: {$ref: "#/components/schemas/Submission"}}

  responses:
    Asset:
      description: The asset.
      content: {application/json: {schema: {$ref: "#/components/schemas/Asset"}}}
    BulkAction:
      description: One part of the jobs. Call again with `after` until `next` is null.
      content:
        application/json:
          schema:
            type: object
            required: [count, confirmed, skipped, as_of, next]
            properties:
              count: {type: integer, description: "The jobs that were found, or with `confirm` changed."}
              confirmed: {type: boolean}
              skipped:
                type: array
                items: {type: object, properties: {id: {type: string}, code: {type: string}, message: {type: string}}}
              as_of: {type: integer}
              next: {type: [string, "null"]}
    Batch:
      description: The batch.
      content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
    Usage:
      description: A row for each period and group that used anything.
      content:
        text/csv: {}
        application/json:
          schema:
            type: object
            required: [object, start, end, period, group_by, data, total, recorded_since]
            properties:
              object: {const: usage}
              start: {type: integer}
              end: {type: integer}
              period: {enum: [day, month]}
              group_by: {type: array, items: {type: string}}
              data:
                type: array
                items:
                  allOf: [{$ref: "#/components/schemas/UsageAmounts"}]
                  required: [period]
                  properties:
                    period: {type: string}
                    tenant: {type: string}
                    key: {type: [string, "null"]}
                    model: {type: string}
                    overflow: {type: boolean, description: The metadata values of its jobs were past a limit.}
                  patternProperties:
                    "^metadata[.]": {type: [string, "null"]}
              total: {$ref: "#/components/schemas/UsageAmounts"}
              recorded_since: {type: [integer, "null"]}
              budget:
                type: [object, "null"]
                description: Once it is spent, new work gets 402 with the code budget_exceeded.
                required: [monthly_gpu_seconds, used_gpu_seconds, remaining_gpu_seconds, resets_at, postponed_jobs]
                properties:
                  monthly_gpu_seconds: {type: integer}
                  used_gpu_seconds: {type: number}
                  remaining_gpu_seconds: {type: number}
                  resets_at: {type: integer}
                  postponed_jobs: {type: integer}
    Video:
      description: The job, whether or not it has failed.
      content: {application/json: {schema: {$ref: "#/components/schemas/Video"}}}
    Webhook:
      description: The event's state, and its latest deliveries.
      content:
        application/json:
          schema:
            type: object
            required: [id, job_id, url, state, next_try_at, deliveries]
            properties:
              id: {type: string}
              job_id: {type: string}
              url: {type: string}
              state: {enum: [pending, delivered, failed]}
              next_try_at: {type: [integer, "null"]}
              deliveries:
                type: array
                items:
                  type: object
                  properties:
                    at: {type: integer}
                    status: {type: [integer, "null"]}
                    error: {type: [string, "null"]}
                    milliseconds: {type: integer}
    Status:
      description: It is so.
      content:
        application/json: {schema: {type: object, required: [status], properties: {status: {type: string}}}}
    Error:
      description: A refusal or a failure. 429 and 503 come with Retry-After.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    UsageAmounts:
      type: object
      required: [gpu_seconds, videos_completed, videos_failed, video_seconds]
      properties:
        gpu_seconds: {type: number}
        videos_completed: {type: integer}
        videos_failed: {type: integer}
        video_seconds: {type: number}

    Submission:
      type: object
      required: [prompt]
      description: >-
        An unknown field that holds media, or one that would change the video, is refused. Any other is ignored, with a
        warning. In a form, `a[b]` nests and a repeated name makes a list.
      properties:
        prompt: {type: string, minLength: 1, description: "Up to 64 KiB of UTF-8. It is used unchanged, unless it is enhanced."}
        enhance_prompt: {type: boolean, description: The server's language model writes the prompt out before the job is queued.}
        model: {type: string, examples: [MiniMaxAI/MiniMax-H3, LTX-2]}
        size: {type: string, pattern: "^[0-9]+x[0-9]+$", examples: [1280x720], description: Even sides.}
        width: {$ref: "#/components/schemas/Side"}
        height: {$ref: "#/components/schemas/Side"}
        aspect_ratio: {$ref: "#/components/schemas/Ratio"}
        seconds: {$ref: "#/components/schemas/Seconds"}
        duration: {$ref: "#/components/schemas/Seconds"}
        duration_seconds: {$ref: "#/components/schemas/Seconds"}
        resolution: {$ref: "#/components/schemas/Resolution"}
        num_frames: {$ref: "#/components/schemas/Frames"}
        fps: {$ref: "#/components/schemas/Fps"}
        num_inference_steps: {type: integer, minimum: 1, maximum: 200, description: "Denoising steps, of the first stage if there are two."}
        seed: {type: integer, minimum: -1, maximum: 18446744073709551615, description: "Absent or -1: the server picks one."}
        task: {enum: [t2va, fl2va, ref2va], description: It must agree with the inputs.}
        first_frame: {$ref: "#/components/schemas/Image"}
        last_frame: {$ref: "#/components/schemas/Image"}
        fit: {enum: [cover, contain, stretch], description: How an image of another shape is fitted. By default it is cropped.}
        input_reference: {$ref: "#/components/schemas/Image"}
        references: {$ref: "#/components/schemas/References"}
        loras: {type: array, maxItems: 4, items: {$ref: "#/components/schemas/Lora"}}
        lora: {$ref: "#/components/schemas/Lora"}
        input_references: {$ref: "#/components/schemas/References"}
        video_reference: {$ref: "#/components/schemas/Reference"}
        audio_reference: {$ref: "#/components/schemas/Reference"}
        reference_image_urls: {$ref: "#/components/schemas/References"}
        reference_video_urls: {$ref: "#/components/schemas/References"}
        reference_audio_urls: {$ref: "#/components/schemas/References"}
        image_reference: {$ref: "#/components/schemas/Image"}
        frame_indices: {type: array, maxItems: 2, uniqueItems: true, items: {enum: [0, -1]}}
        conditions:
          type: array
          maxItems: 12
          items:
            type: object
            required: [uri]
            properties:
              type: {enum: [image, video, audio, video_audio]}
              role: {enum: [keyframe, reference]}
              uri: {$ref: "#/components/schemas/Media"}
              start_time_seconds: {type: number, minimum: 0}
              frame_index: {enum: [0, -1]}
        target:
          type: object
          properties:
            short_edge: {type: integer, examples: [768]}
            aspect_ratio: {$ref: "#/components/schemas/Ratio"}
            duration_seconds: {$ref: "#/components/schemas/Seconds"}
        nvext: {$ref: "#/components/schemas/Wrapper"}
        extra_params: {$ref: "#/components/schemas/Wrapper"}
        extra_body: {$ref: "#/components/schemas/Wrapper"}
        response_format: {enum: [url, b64_json]}
        output_format: {const: mp4}
        stream: {type: boolean}
        "n": {type: integer, minimum: 1, maximum: 16, description: "Takes, with seeds that rise by one."}
        pause_after_step: {type: integer, minimum: 1, description: Below the count of steps.}
        formats: {$ref: "#/components/schemas/Formats"}
        priority: {$ref: "#/components/schemas/Priority"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        webhook_url: {$ref: "#/components/schemas/WebhookUrl"}

    Changes:
      type: object
      description: Any fields of a Submission. The rest stay as they were.
      properties:
        prompt: {type: string}
        seed: {type: integer, minimum: 0}

    Formats:
      type: array
      maxItems: 8
      items:
        anyOf:
          - {type: string, pattern: "^(mp4|prores|h265|webm|wav)(-[0-9]+x[0-9]+)?$", examples: [prores-1920x1080]}
          - {type: object, properties: {format: {enum: [mp4, prores, h265, webm, wav]}, size: {type: string}}}

    Sequence:
      type: object
      required: [shots]
      description: Any fields of a Submission beside these are shared by the shots.
      properties:
        shots:
          type: array
          minItems: 1
          maxItems: 64
          items:
            type: object
            description: The fields of a Submission, or a finished video.
            properties:
              prompt: {type: string}
              seconds: {type: number, exclusiveMinimum: 0, description: Exact to the nearest frame.}
              join: {enum: [cut, continue], default: cut}
              video: {type: string, description: The id of a finished video.}
        soundtrack: {$ref: "#/components/schemas/Soundtrack"}
        model_gain: {type: number, minimum: 0, maximum: 100}
        formats: {$ref: "#/components/schemas/Formats"}
        reuse: {type: string, description: "An earlier sequence, whose shots are taken over where they are the same."}

    Retake:
      type: object
      description: Any fields of a Submission beside these change the shot.
      properties:
        shot: {type: integer, minimum: 0, maximum: 63}
        shots:
          type: array
          description: In place of shot, all of the new sequence's. Each has the number of an old one, or is new.
          minItems: 1
          maxItems: 64
          items: {type: object, properties: {shot: {type: integer, minimum: 0, maximum: 63}}}
        join: {enum: [cut, continue]}
        video: {type: string}
        soundtrack: {$ref: "#/components/schemas/Soundtrack"}
        model_gain: {type: number, minimum: 0, maximum: 100}
        formats: {$ref: "#/components/schemas/Formats"}

    Soundtrack:
      type: array
      maxItems: 32
      items:
        type: object
        properties:
          asset: {type: string, description: Its name or its id.}
          url: {type: string, description: In place of an asset.}
          at: {type: number, minimum: 0, description: Seconds into the sequence.}
          from: {type: number, minimum: 0, description: Seconds into the file.}
          seconds: {type: number, exclusiveMinimum: 0}
          gain: {type: number, minimum: 0, maximum: 100}
          gain_db: {type: number, minimum: -120, maximum: 40}
          fade_in: {type: number, minimum: 0}
          fade_out: {type: number, minimum: 0}
          mode: {enum: [mix, replace], default: mix}

    BatchRequest:
      type: object
      required: [requests]
      description: Any fields of a Submission beside these are shared by the requests.
      properties:
        requests: {type: array, minItems: 1, maxItems: 10000, items: {$ref: "#/components/schemas/Changes"}}
        metadata: {$ref: "#/components/schemas/Metadata"}
        webhook_url: {$ref: "#/components/schemas/WebhookUrl"}

    Batch:
      type: object
      required: [id, object, status, counts, created_at, completed_at, metadata, gpu_seconds]
      properties:
        id: {type: string}
        object: {const: batch}
        status: {enum: [in_progress, completed, cancelled]}
        counts:
          type: object
          required: [total, queued, in_progress, completed, failed, cancelled]
          additionalProperties: {type: integer, minimum: 0}
        created_at: {type: integer}
        completed_at: {type: [integer, "null"]}
        metadata: {$ref: "#/components/schemas/Metadata"}
        gpu_seconds: {type: number}

    JobError:
      type: [object, "null"]
      required: [code, message]
      properties: {code: {type: string}, message: {type: string}}

    Extension:
      type: object
      required: [prompt, video]
      description: It may also have any field of a Submission, except inputs and another size or rate.
      properties:
        prompt: {type: string, minLength: 1}
        video:
          anyOf:
            - {type: object, required: [id], properties: {id: {type: string}}}
            - {type: string, description: "The id, or the file as it was downloaded."}
        seconds: {$ref: "#/components/schemas/Seconds"}

    TaskStatus: {enum: [queued, running, succeeded, failed, cancelled]}
    Task:
      type: object
      required: [id, model, status, created_at, updated_at, duration, ratio, usage, task_type, modality]
      properties:
        id: {type: string}
        model: {type: string}
        status: {$ref: "#/components/schemas/TaskStatus"}
        error: {$ref: "#/components/schemas/JobError"}
        created_at: {type: integer}
        updated_at: {type: integer}
        content: {type: object, description: Once it has succeeded., properties: {url: {type: string}, prompt: {type: string}}}
        resolution: {$ref: "#/components/schemas/Resolution"}
        duration: {type: integer, description: Whole seconds.}
        ratio: {$ref: "#/components/schemas/Ratio"}
        usage:
          type: object
          description: Empty until it has succeeded. A video's has seconds and a count of images, and a prompt's has tokens.
          additionalProperties: {type: integer}
        task_type: {enum: [generation, h3_context_ir]}
        modality: {enum: [video, text]}

    TaskRequest:
      type: object
      required: [content]
      description: It may also have any field of a Submission.
      properties:
        model: {type: string, examples: [MiniMax-H3]}
        content:
          type: array
          minItems: 1
          items:
            anyOf:
              - type: object
                required: [type, text]
                properties: {type: {const: text}, text: {type: string, minLength: 1}}
              - type: object
                required: [type, image_url]
                properties:
                  type: {const: image_url}
                  image_url: {$ref: "#/components/schemas/Image"}
                  role: {enum: [first_frame, last_frame, reference_image]}
              - type: object
                required: [type, video_url]
                properties: {type: {const: video_url}, video_url: {$ref: "#/components/schemas/Reference"}, role: {const: reference_video}}
              - type: object
                required: [type, audio_url]
                properties: {type: {const: audio_url}, audio_url: {$ref: "#/components/schemas/Reference"}, role: {const: reference_audio}}
        resolution: {$ref: "#/components/schemas/Resolution"}
        ratio: {$ref: "#/components/schemas/Ratio"}
        duration: {$ref: "#/components/schemas/Seconds"}

    # The server adds the limits of its models to these four, and their parameters to Submission and Video.
    Side: {type: integer, multipleOf: 2}
    Seconds: {type: number}
    Frames: {type: integer}
    Fps: {type: integer}
    Ratio: {type: string, pattern: "^(auto|adaptive|[0-9.]+:[0-9.]+)$", examples: ["16:9"]}
    Resolution: {type: string, pattern: "^[0-9]+[pP]$", examples: [768P], description: "The short edge, within the model's area."}
    Priority: {enum: [low, normal, high]}
    Metadata: {type: object, maxProperties: 16, additionalProperties: {type: string}}
    Wrapper: {type: object, description: "Its members count as top-level fields, and win over those."}
    WebhookUrl: {type: string, format: uri, description: Called when the job ends.}
    Image:
      description: A PNG, JPEG, WebP, HEIC, AVIF, TIFF, GIF or BMP of up to 30 MiB and 67 megapixels.
      anyOf:
        - $ref: "#/components/schemas/Media"
        - {type: object, required: [image_url], properties: {image_url: {type: string}}}
        - {type: object, required: [url], properties: {url: {type: string}}}
    Media:
      type: string
      description: An uploaded file, a data URL, base64, an http(s) URL, `asset://NAME`, or the id of an asset or a finished video.
    References: {type: array, maxItems: 12, items: {$ref: "#/components/schemas/Reference"}}
    Reference:
      description: An image, or a video or a sound of up to 200 MiB. Its bytes tell which.
      anyOf:
        - $ref: "#/components/schemas/Media"
        - type: object
          required: [url]
          properties:
            url: {$ref: "#/components/schemas/Media"}
            type: {enum: [image, video, audio], description: "With `audio`, only a video's sound is used."}
            start_time_seconds: {type: number, minimum: 0, maximum: 86400}
    Labels:
      type: array
      description: The references in the order in which the model is given them, and what the prompt calls each.
      items:
        type: object
        required: [type, label]
        properties:
          type: {enum: [image, video, audio]}
          label: {type: string, examples: [<Picture 1>]}
          audio_label: {type: string, description: Of a video's sound.}
          size: {type: string}
          start_time_seconds: {type: number}
          seconds: {type: number, description: Of the part that is used.}
    Lora:
      type: object
      required: [name]
      properties: {name: {type: string, minLength: 1}, scale: {type: number, minimum: -100, maximum: 100, default: 1}}

    AssetUpload:
      type: object
      description: It has `file` or `url`. A body that is the file itself does too, with `?name=`.
      properties:
        name: {type: string, maxLength: 128, description: "Unique within the tenant, and without slashes."}
        file: {$ref: "#/components/schemas/Media"}
        url: {$ref: "#/components/schemas/Media"}
    Asset:
      type: object
      required: [id, object, name, type, bytes, sha256, created_at, width, height, seconds, has_audio]
      properties:
        id: {type: string}
        object: {const: asset}
        name: {type: [string, "null"]}
        type: {enum: [image, video, audio]}
        bytes: {type: integer}
        sha256: {type: string}
        created_at: {type: integer}
        width: {type: [integer, "null"]}
        height: {type: [integer, "null"]}
        seconds: {type: [number, "null"]}
        has_audio: {type: boolean}

    Video:
      type: object
      required: [id, object, model, status, progress, created_at, created, completed_at, expires_at, prompt, seconds,
                 size, remixed_from_video_id, error, task, seed, fps, num_frames, num_inference_steps,
                 warnings, priority, metadata, stage, step, total_steps, attempts, queue_position, eta_seconds,
                 synthetic, provenance]
      properties:
        id: {type: string}
        object: {const: video}
        model: {type: string}
        family: {type: string, description: The kind of model that the name means. Its parameters are fields too.}
        status: {enum: [queued, in_progress, completed, failed]}
        progress: {type: integer, minimum: 0, maximum: 100}
        created_at: {type: integer, description: Unix seconds.}
        created: {type: integer, description: "The same, under Dynamo's name."}
        completed_at: {type: [integer, "null"]}
        expires_at: {type: [integer, "null"], description: Null unless the server has a retention.}
        prompt: {type: string, description: What the video model is given.}
        original_prompt: {type: string, description: "What the request said, if the prompt was enhanced."}
        revised_prompt: {type: string, description: "An enhanced `prompt` again, under SGLang's name for it."}
        seconds: {type: string, description: "The real length; for a sora-* name, a whole number."}
        size: {type: string, description: The real size.}
        remixed_from_video_id: {type: "null"}
        extended_from_video_id: {type: string, description: Only for an extension.}
        error: {$ref: "#/components/schemas/JobError"}
        takes: {type: array, items: {type: string}, description: The ids of all the jobs of its request.}
        pause_after_step: {type: integer}
        preview: {type: object, required: [step, url], properties: {step: {type: integer}, url: {type: string}}}
        rerun_of: {type: string}
        reruns: {type: array, items: {type: string}}
        retake_of: {type: string}
        retakes: {type: array, items: {type: string}}
        sequence_id: {type: string, description: Only for a shot.}
        batch_id: {type: string}
        shots:
          type: array
          description: Only for a sequence.
          items:
            type: object
            required: [video_id, status, stage, progress, join, seconds, num_frames, prompt, seed, reused, error]
        formats:
          type: array
          description: Each has bytes, sha256 and url once the job has completed.
          items: {type: object, required: [name, format, size, extension]}
        gpu_seconds: {type: number}
        task: {enum: [t2va, fl2va, ref2va]}
        references: {$ref: "#/components/schemas/Labels"}
        loras: {type: array, items: {$ref: "#/components/schemas/Lora"}}
        seed: {type: integer, minimum: 0, maximum: 18446744073709551615}
        fps: {type: integer}
        num_frames: {type: integer}
        num_inference_steps: {type: integer}
        warnings: {$ref: "#/components/schemas/Warnings"}
        priority: {$ref: "#/components/schemas/Priority"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        stage: {enum: [queued, preparing, denoising, paused, decoding, finalizing, done]}
        step: {type: integer, description: "Denoising steps finished, of total_steps."}
        total_steps: {type: integer, description: "Of all stages: num_inference_steps, and any refine_steps."}
        attempts: {type: integer, description: Begun.}
        queue_position: {type: [integer, "null"]}
        eta_seconds: {type: [number, "null"]}
        synthetic: {type: boolean, description: "The weights are random, so the clip shows nothing."}
        provenance: {$ref: "#/components/schemas/Provenance"}
        inference_time_s: {type: number}
        data:
          type: array
          description: Once completed.
          items:
            type: object
            required: [output_format, fps, audio_sample_rate]
            properties:
              output_format: {const: mp4}
              url: {type: string, description: "It needs no key, and works for seven days from this reading."}
              content_url: {type: string, description: "Like url, but always through the server, so it takes a variant."}
              b64_json: {type: string, contentEncoding: base64}
              fps: {type: integer}
              audio_sample_rate: {type: integer}

    Provenance:
      type: [object, "null"]
      description: What made the video. Null until an attempt has begun. What an earlier release did not record is null.
      required: [weights, fingerprint, precision, adapters, speedups, version]
      properties:
        weights: {type: [string, "null"]}
        fingerprint: {type: string, description: "Equal for the same weights, adapters and precision."}
        precision: {type: [string, "null"]}
        adapters:
          type: [array, "null"]
          items:
            type: object
            required: [name, sha256, strength]
            properties: {name: {type: string}, sha256: {type: string}, strength: {type: number}}
        speedups: {type: [array, "null"], items: {type: string}}
        version: {type: [string, "null"], description: Of backlot.}

    Warnings:
      type: array
      items:
        type: object
        required: [code, message, param]
        properties: {code: {type: string}, message: {type: string}, param: {type: string}}

    Model:
      type: object
      required: [id, object, created, owned_by, profile]
      properties:
        id: {type: string}
        object: {const: model}
        created: {type: integer}
        owned_by: {type: string}
        profile: {type: string}
        family: {type: string}
        title: {type: string, description: The family's name for people.}
        distilled: {type: boolean}
        demo: {type: boolean}
        synthetic: {type: boolean}
        size: {type: string, description: The default.}
        sizes: {type: array, items: {type: object, required: [aspect_ratio, short_edge, size]}}
        fps: {type: array, description: The first is the default., items: {type: integer}}
        num_frames: {type: object, required: [default, minimum, maximum, stride, offset]}
        num_inference_steps: {type: object, required: [default, minimum, maximum]}
        enhance_prompt: {type: boolean, description: Whether a request may have it.}
        takes: {type: integer, description: The largest n.}
        inputs: {type: object, description: How many of each it takes., required: [first_frame, last_frame, references, loras]}
        parameters:
          type: array
          description: Each is a JSON Schema too.
          items: {type: object, required: [name, type, description, default, lossy]}

    Error:
      type: object
      required: [error, message, detail]
      properties:
        error:
          type: object
          required: [message, type, param, code]
          properties:
            message: {type: string}
            type: {type: string}
            param: {type: [string, "null"]}
            code: {type: string}
        message: {type: string, description: "The same message, where Dynamo's clients look."}
        detail: {type: string, description: And where FastAPI's do.}
