package httpapi

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
)

// MaxItems limits a listing, and maxPages the requests for it.
const (
	MaxItems = 1_000_000
	maxPages = 100_000
)

// Pages joins the pages of a listing. The token is empty for the first page, and
// after the last.
func Pages[T any](fetch func(token string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	seen, token := map[[sha256.Size]byte]bool{}, ""
	for range maxPages {
		items, next, err := fetch(token)
		if err != nil {
			return nil, err
		}
		digest := sha256.Sum256([]byte(next))
		all = append(all, items...)
		switch {
		case len(all) > MaxItems:
			return nil, fmt.Errorf("the catalog's listing has more than the limit of %d entries", MaxItems)
		case next == "":
			return all, nil
		case seen[digest]:
			return nil, errors.New("the catalog's listing never ends: it gave the same page token twice")
		}
		seen[digest], token = true, next
	}
	return nil, fmt.Errorf("the catalog's listing has more than the limit of %d pages", maxPages)
}

// Page fetches one page: a JSON object with a list and the next token under the given
// keys. A reply without the list is no listing, and never counts as an empty one.
func Page[T any](ctx context.Context, c *Client, r Request, listKey, tokenKey string) (items []T, next string, err error) {
	var reply map[string]json.RawMessage
	if err := c.Do(ctx, r, &reply); err != nil {
		return nil, "", err
	}
	err = json.Unmarshal(reply[listKey], &items)
	if err == nil && reply[tokenKey] != nil {
		err = json.Unmarshal(reply[tokenKey], &next)
	}
	if err != nil {
		return nil, "", fmt.Errorf("%s%s: the reply is not a listing of %s; check the catalog's format and uri", c.base, r.Path, listKey)
	}
	return items, next, nil
}
