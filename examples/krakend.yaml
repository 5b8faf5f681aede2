# An API made of other APIs, after KrakenD's playground. docs/composition.md explains the keys.
listen: "${LISTEN:-:8080}"
admin: {address: "${ADMIN:-127.0.0.1:9901}"}
engine: {model: "${MODEL:-extended}"}

backends:
  github: {endpoints: "${GITHUB:-https://api.github.com}"}
  coins: {endpoints: "${COINS:-https://api.coingecko.com}"}
  fake: {endpoints: "${FAKE_API:-http://fake-api:8080}"}

defaults:
  methods: [GET]
  timeouts: {request: "${DEADLINE:-3s}"}
  cors: {allowOrigins: ["*"], allowMethods: [GET, POST], maxAge: 12h}

routes:
  # Two calls at once, trimmed and nested.
  - template: "/git/{user}"
    compose:
      onError: partial
      calls:
        user:
          backend: github
          path: "/users/{params.user}"
          headers: {User-Agent: tandem}
          pick: [avatar_url, name, company, blog, location]
          rename: {blog: website}
          into: user
        repos:
          backend: github
          path: "/users/{params.user}/repos"
          headers: {User-Agent: tandem}
          into: repos

  # One call, whose result is an array. Nothing else of the client's query or fields goes upstream.
  - template: "/cryptos/{currency}"
    compose:
      calls:
        coins:
          backend: coins
          path: /api/v3/coins/markets
          query: {vs_currency: "{params.currency}"}
          forwardQuery: [page]
          forwardHeaders: [Accept-Language]
          drop: [image, roi, ath_date]

  # The second call waits for the first.
  - exact: /sequential
    compose:
      calls:
        hotel: {backend: fake, path: /hotels/1.json}
        destination: {backend: fake, path: "/destinations/{calls.hotel.destination_id}.json"}

  - exact: /fail
    compose:
      onError: partial
      calls:
        user: {backend: fake, path: /user/1.json, into: user}
        missing: {backend: fake, path: /user/nobody.json, into: missing}

  # The route takes two requests a second from all callers together, and one of its calls fewer.
  - exact: /shop
    rateLimit: {requests: 2, per: "${SHOP_PERIOD:-1s}", key: all, status: 503}
    compose:
      onError: partial
      calls:
        campaigns: {backend: fake, path: /shop/campaigns.json, into: campaigns}
        products:
          backend: fake
          path: /shop/products.json
          rateLimit: {requests: 1, per: "${SHOP_PERIOD:-1s}", key: all}
          into: products

  - exact: /private/moderate
    auth:
      jwt:
        jwks: "${JWKS:-https://keycloak:8443/realms/krakend/protocol/openid-connect/certs}"
        audiences: [playground]
        algorithms: [RS256]
        claims: {realm_access.roles: [moderator]}
    compose:
      calls:
        user: {backend: fake, path: /user/1.json}

  - exact: /market/cached
    compose:
      calls:
        market: {backend: coins, path: /api/v3/global, cache: {}, from: data}

  - exact: /market/concurrent
    compose:
      calls:
        market: {backend: coins, path: /api/v3/global, race: 3, from: data}

  - {exact: /post, methods: [POST], backend: fake}

  - exact: /mocked-response
    respond:
      json: {message: No backend is behind this reply., items: [1, 2, 3]}
