package server

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
)

const (
	sessionTime = 12 * time.Hour
	// LinkTime is how long a sign-in link works.
	LinkTime = 10 * time.Minute
)

// A SignInLink signs in the operator once. It is known only to the process that made it.
type SignInLink struct {
	mu      sync.Mutex
	code    string // Empty once it is used.
	expires time.Time
}

// NewSignInLink returns a link, and its path on the front.
func NewSignInLink(now time.Time) (_ *SignInLink, path string) {
	l := &SignInLink{code: rand.Text(), expires: now.Add(LinkTime)}
	return l, "/signin?code=" + l.code
}

// use reports whether a code is the link's, and from then on it is not. A nil link has none.
func (l *SignInLink) use(code string, now time.Time) bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.code == "" || !hmac.Equal([]byte(code), []byte(l.code)) || now.After(l.expires) {
		return false
	}
	l.code = ""
	return true
}

// A session is a cookie that any replica can check, and that holds no token:
//
//	base64url(name) "." expiry in Unix seconds "." base64url(HMAC-SHA256)
//
// The operator's has no name. The key is the operator's token, and the MAC covers the
// digest of the holder's, so a session ends when either is revoked or replaced.
func (s *server) session(g events.Grant, expires int64) string {
	claims := base64.RawURLEncoding.EncodeToString([]byte(g.Name)) + "." + strconv.FormatInt(expires, 10)
	mac := hmac.New(sha256.New, []byte(s.Token))
	fmt.Fprintf(mac, "keepword session\n%s\n%s", claims, g.TokenSHA256)
	return claims + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// cookieFor returns the session's cookie with no value. A browser shares cookies among
// a host's ports, so the port is in the name.
func cookieFor(r *http.Request) *http.Cookie {
	_, port, _ := net.SplitHostPort(r.Host)
	return &http.Cookie{
		Name: "keepword" + port, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	}
}

func (s *server) startSession(w http.ResponseWriter, r *http.Request, who principal) {
	cookie := cookieFor(r)
	cookie.Value, cookie.MaxAge = s.session(who.Grant, time.Now().Add(sessionTime).Unix()), int(sessionTime/time.Second)
	http.SetCookie(w, cookie)
}

func endSession(w http.ResponseWriter, r *http.Request) {
	cookie := cookieFor(r)
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
}

// visitor returns who asks for a page. Only pages take the cookie, so a session opens none of the API.
func (s *server) visitor(r *http.Request) principal {
	cookie, err := r.Cookie(cookieFor(r).Name)
	if err != nil {
		return s.principal(r)
	}
	encoded, rest, _ := strings.Cut(cookie.Value, ".")
	seconds, _, _ := strings.Cut(rest, ".")
	name, _ := base64.RawURLEncoding.DecodeString(encoded) // Whatever is malformed fails its MAC.
	expires, _ := strconv.ParseInt(seconds, 10, 64)
	g, granted := s.Grants.Get(string(name))
	switch {
	case time.Now().Unix() >= expires:
	case !g.Revoked && hmac.Equal([]byte(cookie.Value), []byte(s.session(g, expires))):
		return principal{Grant: g, operator: !granted}
	case granted:
		return principal{ended: true}
	}
	return s.principal(r)
}
