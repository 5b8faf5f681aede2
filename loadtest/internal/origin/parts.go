package origin

import (
	"fmt"
	"net/http"
)

// The three replies of a composition, about 1 KiB together. Each names the id that it was asked for.
const (
	publicUser = `"id":%s,"name":"Ada Lovelace","email":"ada@example.com"`
	user       = `{` + publicUser + `,"phone":"+44 20 7946 0000","createdAt":"2021-03-14T09:26:53Z",` +
		`"address":{"street":"12 Analytical Row","city":"London","country":"GB"},"roles":["buyer","reviewer"]}`
	orders = `{"user":%s,"items":[` +
		`{"id":9001,"status":"delivered","placedAt":"2024-01-05T10:00:00Z","total":59.9,"lines":[{"sku":"A-100","count":2},{"sku":"B-220","count":1}]},` +
		`{"id":9002,"status":"delivered","placedAt":"2024-02-11T16:20:00Z","total":12.5,"lines":[{"sku":"C-310","count":5}]},` +
		`{"id":9003,"status":"shipped","placedAt":"2024-03-02T08:45:00Z","total":240,"lines":[{"sku":"D-415","count":1},{"sku":"A-100","count":4}]},` +
		`{"id":9004,"status":"open","placedAt":"2024-03-09T21:05:00Z","total":7.25,"lines":[{"sku":"E-502","count":1}]}]}`
	account = `{"user":%s,"tier":"gold","points":18250,"balance":{"amount":104.35,"currency":"GBP"},"renewsAt":"2025-03-14",` +
		`"newsletter":true,"coupon":null,"perks":["free shipping","early access"]}`
)

// Parts returns the replies that a composition for this numeric id calls for, by the last segment of their paths.
func Parts(id string) map[string]string {
	return map[string]string{"user": fmt.Sprintf(user, id), "orders": fmt.Sprintf(orders, id), "account": fmt.Sprintf(account, id)}
}

// Composed is what the Parts must be merged into: each under its name, and only three fields of the user.
func Composed(id string) []byte {
	return fmt.Appendf(nil, `{"user":{`+publicUser+`},"orders":`+orders+`,"account":`+account+`}`, id, id, id)
}

func part(w http.ResponseWriter, r *http.Request) {
	body, ok := Parts(r.PathValue("id"))[r.PathValue("part")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	replyAs(w, "application/json", []byte(body))
}

func composed(w http.ResponseWriter, r *http.Request) {
	replyAs(w, "application/json", Composed(r.PathValue("id")))
}
